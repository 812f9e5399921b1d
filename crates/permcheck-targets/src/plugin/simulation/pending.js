// Follows the timers and requests that a hook starts and does not wait for.

import { AsyncLocalStorage } from "node:async_hooks"

/** @type {AsyncLocalStorage<{ pending: Set<unknown>, deadline: number }>} */
const followed = new AsyncLocalStorage()
const { setTimeout, clearTimeout, fetch } = globalThis

/** @type {WeakMap<object, () => void>} */
const forgetters = new WeakMap()

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds))

globalThis.setTimeout = new Proxy(setTimeout, {
  apply(_, __, [callback, delay, ...args]) {
    const work = followed.getStore()
    if (!work || Date.now() + delay > work.deadline) return setTimeout(callback, delay, ...args)
    const timer = setTimeout(() => (work.pending.delete(timer), callback(...args)), delay)
    work.pending.add(timer)
    forgetters.set(timer, () => work.pending.delete(timer))
    return timer
  },
})

globalThis.clearTimeout = new Proxy(clearTimeout, {
  apply(_, __, [timer]) {
    forgetters.get(timer)?.()
    clearTimeout(timer)
  },
})

globalThis.fetch = new Proxy(fetch, {
  apply(_, __, [resource, options]) {
    const [response, work] = [fetch(resource, options), followed.getStore()]
    work?.pending.add(response)
    return work ? response.finally(() => work.pending.delete(response)) : response
  },
})

/**
 * Resolves once `start` and all that it began are done, or after `limit` milliseconds.
 * @param {() => Promise<unknown>} start
 * @param {number} limit
 */
export async function untilDone(start, limit) {
  const work = { pending: new Set(), deadline: Date.now() + limit }
  await Promise.race([followed.run(work, start), sleep(limit)])
  while (work.pending.size > 0 && Date.now() < work.deadline) await sleep(5)
}
