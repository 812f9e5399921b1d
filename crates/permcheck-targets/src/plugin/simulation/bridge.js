// Hosts one plugin under OpenCode's own Bun. It loads the plugin as OpenCode does, and fires
// whichever hooks permcheck names. Messages are JSON lines on a socket: stdio is the plugin's.

import { writeSync } from "node:fs"
import { connect } from "node:net"
import { createInterface } from "node:readline"
import { describe, isCrash } from "./errors.js"
import { sleep, untilDone } from "./pending.js"
import * as v1 from "./v1-loader.js"
import * as v2 from "./v2-loader.js"

/** @typedef {Record<string, any>} Fields */

/** @type {Fields[]} */
const plugins = []
/** @type {Set<Promise<unknown>>} */
const inFlight = new Set()
const { fetch } = globalThis

/** @param {unknown} value */
function asJson(value) {
  try {
    return JSON.parse(JSON.stringify(value))
  } catch {
    return null
  }
}

/**
 * @template T
 * @param {Promise<T>} promise
 */
function track(promise) {
  /** @type {Promise<unknown>} */
  const settled = promise.catch(() => {}).then(() => inFlight.delete(settled))
  inFlight.add(settled)
  return promise
}

/** @type {Record<string, (request: Fields) => Promise<Fields>>} */
const ops = {
  async loadV1(request) {
    const { config, ...loaded } = await v1.load(request, plugins, (sent) => track(fetch(sent)))
    return { ...loaded, config: asJson(config) }
  },

  loadV2: (request) => v2.load(request, plugins),

  async session({ info }) {
    v2.sessions.set(info.id, info)
    return {}
  },

  async hook({ name, input, output }) {
    const { args } = output
    /** @type {Fields} */
    const assigned = {}
    const watched = new Proxy(output, { set: (target, key, value) => Reflect.set(target, key, (assigned[String(key)] = value)) })
    const returned = []
    let thrown
    try {
      for (const hooks of plugins) {
        const hook = name.split(" > ").reduce((/** @type {any} */ owner, /** @type {string} */ key) => owner?.[key], hooks)
        if (hook) returned.push(asJson(await hook(input, watched)))
      }
    } catch (error) {
      thrown = { message: describe(error), is_crash: isCrash(error) }
    }
    return { thrown, args: asJson(args), output: asJson(output), assigned: asJson(assigned), returned }
  },

  async event({ event, limit }) {
    await untilDone(() => Promise.allSettled(plugins.map((hooks) => Promise.try(() => hooks.event?.({ event })))), limit)
    return {}
  },

  // Lets work that was not awaited finish, and then marks the place in both output streams.
  async settle({ marker }) {
    do {
      await Promise.all(inFlight)
      await sleep(2)
    } while (inFlight.size > 0)
    for (const stream of [1, 2]) writeSync(stream, `${marker}\n`)
    return {}
  },
}

// permcheck names the port once it listens there.
const socket = connect(Number(await Bun.stdin.text()), "127.0.0.1").setNoDelay()
/** @param {Fields} message */
const send = (message) => socket.write(`${JSON.stringify(message)}\n`)

process.on("unhandledRejection", (error) => send({ trouble: `it leaked a rejected promise: ${describe(error)}` }))
process.on("uncaughtException", (error) => send({ trouble: `it threw outside any hook: ${describe(error)}` }))

createInterface({ input: socket }).on("line", async (line) => {
  const request = JSON.parse(line)
  send({ id: request.id, ...(await ops[request.op]?.(request)) })
})
