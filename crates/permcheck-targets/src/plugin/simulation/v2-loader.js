// Finds and starts a plugin as OpenCode V2 does. Its hooks and sessions are real; the rest of the host is empty.

import { statSync } from "node:fs"
import { describe } from "./errors.js"

/** @typedef {Record<string, any>} Fields */

/**
 * How a style of plugin takes results and gives them: as promises, or as Effects.
 * @typedef {{ wrap(value: unknown): unknown, run(result: any): Promise<unknown>, silence(): unknown }} Style
 */

/** @type {Map<string, Fields>} */
export const sessions = new Map()

/** @type {Style} */
const PROMISES = {
  wrap: async (value) => value,
  run: async (result) => result,
  silence: () => ({ [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}) }) }),
}

/**
 * @param {string} modules
 * @returns {Promise<Style>}
 */
async function effects(modules) {
  const [Effect, Scope, Stream] = await Promise.all(["Effect", "Scope", "Stream"].map((name) => import(`${modules}/effect/dist/${name}.js`)))
  const scope = Scope.makeUnsafe()
  return { wrap: Effect.succeed, run: (effect) => Effect.runPromise(Scope.provide(effect, scope)), silence: () => Stream.never }
}

/**
 * The module that the host imports for this file, folder or package.
 * @param {Fields} request
 */
async function entryOf({ path, isPackage }) {
  if (!statSync(path).isDirectory()) return path
  const { name, exports } = await Bun.file(`${path}/package.json`).json().catch(() => ({}))
  const isByName = isPackage || (name && exports !== undefined)
  for (const module of isByName ? [`${name}/server`, name] : [`${path}/server`, `${path}/index`]) {
    try {
      return Bun.resolveSync(module, path)
    } catch {}
  }
  throw new Error("it has no `server` or index module, so the host finds nothing to load")
}

/**
 * @param {Fields} request
 * @param {Fields[]} plugins
 */
export async function load(request, plugins) {
  const error = await entryOf(request).then(async (entry) => setUp(await import(entry), plugins, request)).then(() => undefined, describe)
  return { error, hooks: plugins.flatMap(Object.keys) }
}

/**
 * Sets the plugin up, and adds each hook that it registers to `hooks`, in the form of a V1 plugin's.
 * @param {Fields} module
 * @param {Fields[]} hooks
 * @param {Fields} request
 */
async function setUp(module, hooks, { directory, worktree, options, modules }) {
  const plugin = module.default
  if (typeof plugin?.id !== "string" || typeof (plugin.setup ?? plugin.effect) !== "function") {
    throw new Error("V2 needs a default export of the form `{ id, setup }`, so it drops this plugin with one log line")
  }
  const style = plugin.effect ? await effects(modules) : PROMISES
  const location = { directory, project: { id: "permcheck", directory: worktree, canonical: worktree } }
  const [registration, stored] = [{ dispose: () => style.wrap(undefined) }, new Map()]

  /** @type {Record<string, (...args: any[]) => unknown>} */
  const answers = {
    "storage.get": (key) => stored.get(key),
    "storage.set": (key, value) => void stored.set(key, value),
    "session.get": ({ sessionID }) => ({ ...sessions.get(sessionID), id: sessionID, location }),
    "tool.list": () => [],
  }

  /** @type {(domain: string, method: string) => (...args: any[]) => unknown} */
  const methodOf = (domain, method) => (...args) => {
    if (method === "subscribe") return hooks.push({ "event.subscribe": () => {} }), style.silence()
    if (method === "hook") hooks.push({ [`${domain}.${args[0]}`]: (/** @type {unknown} */ _, /** @type {unknown} */ event) => style.run(args[1](event)) })
    const fallback = () => (method === "list" ? { location, data: [] } : registration)
    return style.wrap((answers[`${domain}.${method}`] ?? fallback)(...args))
  }

  /** @type {Fields} */
  const known = { location, options: options ?? {}, app: { name: "opencode", version: "2", channel: "latest" } }
  const domainOf = (/** @type {string} */ domain) => new Proxy({}, { get: (_, method) => methodOf(domain, String(method)) })
  const context = new Proxy(known, { get: (_, name) => known[String(name)] ?? (name === "then" ? undefined : domainOf(String(name))) })
  try {
    await style.run((plugin.effect ?? plugin.setup).call(plugin, context))
  } catch (error) {
    hooks.length = 0
    throw error
  }
}
