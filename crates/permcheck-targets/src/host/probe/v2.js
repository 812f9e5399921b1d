// Runs inside OpenCode V2. It tells permcheck what the host does, in the words of the V1 probe, and does what permcheck replies.

import { reporter } from "./report.js"

/**
 * The part of V2's plugin context that is used here.
 * @typedef {{ hook(name: string, callback: (event: any) => Promise<void>): Promise<unknown> }} Hookable
 * @typedef {object} Context
 * @property {{ directory: string }} location
 * @property {Hookable & { list?(): Promise<{ id: string }[]> }} tool
 * @property {{ list(): Promise<{ data: { name: string, status: { status: string } }[] }> }} mcp
 * @property {Hookable} permission
 * @property {Hookable} session
 * @property {{ subscribe(filter: { types: string[] }): AsyncIterable<{ type: string, data: any }> }} event
 */

/** @type {(data: any) => [string, unknown]} */
const endOfCall = ({ id, error }) => ["message.part.updated", { part: { callID: id, state: { error: error?.message, errorType: error?.type } } }]

/** @type {(data: any) => [string, unknown]} */
const endOfTurn = (data) => ["turn.ended", data]

/** @type {Record<string, (data: any) => [string, unknown]>} */
const EVENTS = {
  "permission.asked": ({ id, sessionID, action, resources, save, source }) => [
    "permission.asked",
    { id, sessionID, permission: action, patterns: resources, always: save ?? [], callID: source?.id },
  ],
  "session.tool.success": endOfCall,
  "session.tool.failed": endOfCall,
  "session.execution.succeeded": endOfTurn,
  "session.execution.failed": endOfTurn,
  "session.execution.interrupted": endOfTurn,
}

/**
 * A server counts as connected some time before its tools are offered, and until then they would look hidden.
 * The wait has an end, since a server may have no tools.
 * @param {Context} context
 */
async function untilMcpToolsAreIn({ mcp, tool }) {
  for (let tries = 0; tries < 200 && tool.list; tries++) {
    const servers = (await mcp.list()).data.filter(({ status }) => ["pending", "connected"].includes(status.status))
    const tools = servers.length > 0 ? await tool.list() : []
    if (servers.every(({ name }) => tools.some(({ id }) => id.startsWith(`${name.replace(/[^\w-]/g, "_")}_`)))) return
    await new Promise((resolve) => setTimeout(resolve, 25))
  }
}

export default {
  id: "permcheck.probe",

  /** @param {Context} context */
  async setup(context) {
    const { location, tool, permission, session, event } = context
    const report = reporter(location.directory)

    /** @type {Promise<void> | undefined} */
    let mcpTools
    await session.hook("prompt", () => (mcpTools ??= untilMcpToolsAreIn(context)))

    await tool.hook("execute.before", async (call) => {
      const { error, mutate, replace } = await report("tool.execute.before", { callID: call.id, args: call.input })
      if (error) throw new Error(error)
      if (mutate) Object.assign(call.input, mutate)
      if (replace) call.input = { ...call.input, ...replace }
    })
    await permission.hook("evaluate", async (check) => {
      if (!check.source) return
      const { status } = await report("permission.evaluate", { callID: check.source.id, status: check.effect })
      check.effect = status ?? check.effect
    })
    await tool.hook("execute.after", async ({ id, input }) => {
      await report("tool.execute.after", { callID: id, args: input })
    })

    // Hooks belong to one project, but events come from all that the host has open.
    const sessions = new Set()
    await session.hook("context", async ({ sessionID }) => void sessions.add(sessionID))

    const forward = async () => {
      for await (const { type, data } of event.subscribe({ types: Object.keys(EVENTS) })) {
        // Before 2.2, the filter is ignored.
        if (!(type in EVENTS)) continue
        const isElsewhere = EVENTS[type] !== endOfTurn && !sessions.has(data.sessionID)
        const isOwnQuery = type === "permission.asked" && !data.source
        if (!isElsewhere && !isOwnQuery) await report(...EVENTS[type](data))
      }
    }
    forward().catch(() => {})
  },
}
