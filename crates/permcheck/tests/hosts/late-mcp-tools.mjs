// Plays V2 to the probe in its argument, with a connected server whose tools come late.
// It prints the tools that the first prompt would be offered.
const { default: probe } = await import(process.argv[2])

const hooks = {}
const hook = async (name, callback) => (hooks[name] = callback)
const server = (name, status) => ({ name, status: { status } })
let looks = 0
const tools = () => (looks > 3 ? [{ id: "my_jira_search" }] : [])

await probe.setup({
  location: { directory: "/project" },
  tool: { hook, list: async () => (looks++, tools()) },
  mcp: { list: async () => ({ data: [server("my.jira", "connected"), server("down", "failed")] }) },
  permission: { hook },
  session: { hook },
  event: { subscribe: () => [] },
})
await hooks.prompt()
console.log(tools().map(({ id }) => id).join())
