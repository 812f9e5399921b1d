// An adapter that greets properly and then misbehaves, in the way named by its first argument.
import { spawn } from "node:child_process"
import { writeFileSync, writeSync } from "node:fs"
import { createInterface } from "node:readline"

const [, , manner, pidFile] = process.argv
const say = (message) => writeSync(1, `${JSON.stringify(message)}\n`)
const flood = (stream, text) => stream.write(text, () => flood(stream, text))

if (pidFile) {
  const escapee = spawn("sleep", ["600"], { detached: true, stdio: "ignore" })
  writeFileSync(pidFile, `${process.pid} ${escapee.pid}\n`)
  process.on("SIGTERM", () => {})
}

let requests = 0

const manners = {
  hangs() {},
  "answers-once"({ id, queries }) {
    if (requests++ === 0) say({ id, effects: queries.map(() => "allow") })
  },
  crashes() {
    writeSync(2, "out of cheese\u001b[2J\n")
    process.exit(3)
  },
  "lies-about-ids": ({ id, queries }) => say({ id: id + 1, effects: queries.map(() => "allow") }),
  "answers-too-few": ({ id }) => say({ id, effects: [] }),
  "invents-an-effect": ({ id, queries }) => say({ id, effects: queries.map(() => "maybe") }),
  "reports-errors": ({ id }) => say({ id, error: "not today" }),
  "floods-one-line": () => flood(process.stdout, "x".repeat(1 << 20)),
  "floods-lines": () => flood(process.stdout, "noise\n".repeat(1000)),
  "floods-stderr": () => flood(process.stderr, "noise\n".repeat(1000)),
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line)
  if (request.op === "hello") say({ protocol: 1, name: "unruly", version: "1", ops: ["rules"] })
  else manners[manner](request)
}
