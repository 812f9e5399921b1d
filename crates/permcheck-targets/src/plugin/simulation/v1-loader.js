// Finds and starts a plugin as OpenCode V1 does.

import { existsSync, statSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { describe } from "./errors.js"

/** @typedef {Record<string, any>} Fields */

const INDEX_FILES = ["index.ts", "index.tsx", "index.js", "index.mjs", "index.cjs"]

/**
 * The module that the host imports for this file, folder or package.
 * @param {Fields} request
 */
async function entryOf({ path, isPackage, hostVersion }) {
  const isFolder = statSync(path).isDirectory()
  const folder = isFolder ? path : dirname(path)
  const manifest = await Bun.file(join(folder, "package.json")).json().catch(() => undefined)
  const range = manifest?.engines?.opencode
  if (isPackage && typeof range === "string" && /^[1-9]\d*\.\d+\.\d+/.test(hostVersion) && !Bun.semver.satisfies(hostVersion, range)) {
    throw new Error(`its package.json asks for OpenCode ${range} in \`engines\`, and this is ${hostVersion}`)
  }
  const server = manifest?.exports?.["./server"]
  const named = [server, server?.import, server?.default, manifest?.main].find((file) => typeof file === "string" && file.trim())
  if (named) {
    const entry = resolve(folder, named.trim())
    if (!entry.startsWith(`${folder}/`)) throw new Error(`its package.json names ${named}, which is outside the package`)
    try {
      return Bun.resolveSync(entry, folder)
    } catch {
      throw new Error(`the host follows its package.json to ${named}, which does not exist`)
    }
  }
  if (!isFolder || (manifest && typeof manifest.exports !== "object")) return path
  const index = INDEX_FILES.map((name) => join(folder, name)).find(existsSync)
  if (index && !isPackage) return index
  throw new Error('it has neither `exports["./server"]` nor `main`, so the host finds nothing to load')
}

/**
 * The functions that OpenCode V1 would call in this module.
 * @param {Fields} module
 * @param {boolean} needsId
 * @returns {Function[]}
 */
function initialisers(module, needsId) {
  const main = module.default
  if (main && typeof main === "object" && ["id", "server", "tui"].some((key) => key in main)) {
    if (typeof main.server !== "function") throw new Error("its default export has no `server` function")
    if (needsId && !main.id) throw new Error("a plugin file that exports `{ server }` must also export `id`")
    return [main.server]
  }
  const exports = new Map(Object.entries(module).map(([name, value]) => [value, name]))
  if (exports.size === 0) throw new Error("it exports nothing")
  return [...exports].map(([value, name]) => {
    const initialiser = typeof value === "function" ? value : value?.server
    if (typeof initialiser !== "function") throw new Error(`its export \`${name}\` is not a function`)
    return initialiser
  })
}

/**
 * The names of the functions that an object has, by itself or from its classes.
 * @param {Fields} hooks
 * @returns {string[]}
 */
function hookNames(hooks) {
  const names = new Set()
  for (let owner = hooks; owner && owner !== Object.prototype; owner = Object.getPrototypeOf(owner)) {
    for (const name of Object.getOwnPropertyNames(owner)) names.add(name)
  }
  const nested = Object.keys(hooks.tool?.execute ?? {}).map((name) => `tool > execute > ${name}`)
  return [...names].filter((name) => name !== "constructor" && typeof hooks[name] === "function").concat(nested)
}

/**
 * Starts the plugin, and adds the hooks of each of its exports to `plugins`.
 * @param {Fields} request
 * @param {Fields[]} plugins
 * @param {(request: Request) => Promise<Response>} fetch
 */
export async function load(request, plugins, fetch) {
  const { isPackage, sdk, serverUrl, directory, worktree, options, config } = request
  const { createOpencodeClient } = await import(sdk)
  const client = createOpencodeClient({ baseUrl: serverUrl, directory, fetch })
  const project = { id: "permcheck", worktree, vcs: "git", time: { created: Date.now() } }
  const experimental_workspace = { register() {} }
  const input = { client, project, directory, worktree, experimental_workspace, serverUrl: new URL(serverUrl), $: Bun.$ }
  let error
  try {
    const module = await import(await entryOf(request))
    for (const initialise of initialisers(module, !isPackage)) plugins.push(await initialise(input, options ?? undefined))
  } catch (thrown) {
    error = describe(thrown)
  }
  if (plugins.some((hooks) => hooks === undefined || hooks === null)) {
    plugins.length = 0
    error = "an exported function returns no hooks, which makes every prompt fail"
  }
  for (const hooks of plugins) await Promise.try(() => hooks.config?.(config)).catch(() => {})
  return { error, hooks: plugins.flatMap(hookNames), config }
}
