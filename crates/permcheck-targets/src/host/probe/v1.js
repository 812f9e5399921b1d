// Runs inside OpenCode V1. It tells permcheck what the host does, and does what permcheck replies.

import { reporter } from "./report.js"

/** @import { Hooks, Plugin, ToolContext } from "@opencode-ai/plugin" */
/** @typedef {{ action: string, resources: string[] }} Query */

const FORWARDED_EVENTS = ["permission.asked", "permission.updated", "session.error"]

/** @type {Plugin} */
export const Probe = async ({ directory }) => {
  const report = reporter(directory)
  // The host says nothing when it finds no module to load, and this is the last plugin that it starts.
  await Bun.write(`${import.meta.dir}/modules`, Object.keys(require.cache).join("\n"))

  /** @type {Map<string, (answer: string) => void>} */
  const openQueries = new Map()

  /**
   * Puts one query to the host's own evaluator.
   * @param {ToolContext} context
   * @param {Query} query
   * @param {string} key
   * @returns {Promise<string>}
   */
  const ask = (context, { action, resources }, key) =>
    new Promise((resolve) => {
      openQueries.set(key, resolve)
      context.ask({ permission: action, patterns: resources, always: [], metadata: { permcheck: key } }).then(
        () => resolve("resolved"),
        (error) => resolve(`threw ${String(error?.message ?? error).slice(0, 200)}`),
      )
    })

  /** @type {Hooks} */
  const hooks = {
    async event({ event }) {
      const { type, properties } = /** @type {{ type: string, properties: any }} */ (event)
      const answerQuery = openQueries.get(properties?.metadata?.permcheck)
      const endsCall = type === "message.part.updated" && ["completed", "error"].includes(properties.part.state?.status)
      if (answerQuery) answerQuery("prompted")
      else if (endsCall || FORWARDED_EVENTS.includes(type)) await report(type, properties)
    },
    async "tool.execute.before"(input, output) {
      const { error, mutate, replace } = await report("tool.execute.before", { ...input, args: output.args })
      if (error) throw new Error(error)
      if (mutate) Object.assign(output.args, mutate)
      if (replace) output.args = { ...output.args, ...replace }
    },
    async "permission.ask"(input, output) {
      output.status = (await report("permission.ask", { ...input, ...output })).status ?? output.status
    },
    async "tool.execute.after"({ callID, args }) {
      await report("tool.execute.after", { callID, args })
    },
  }

  if (process.env.PERMCHECK_ORACLE) {
    hooks.tool = {
      permcheck_oracle: {
        description: "Answers a list of permission queries.",
        args: {},
        async execute(_, context) {
          /** @type {{ queries: Query[] }} */
          const { queries } = await report("oracle.queries", {})
          const answers = await Promise.all(queries.map((query, n) => ask(context, query, `${context.sessionID} ${n}`)))
          openQueries.clear()
          await report("oracle.answers", answers)
          return "done"
        },
      },
    }
  }
  return hooks
}
