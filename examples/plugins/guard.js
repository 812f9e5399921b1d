// Stops a few destructive commands, and keeps every tool away from .env files, on OpenCode V1 and V2.
// It meets the `guard` contract: permcheck check plugin guard.js
//
// It reads a line as bash does, so text that only mentions a command is let through. Where it
// cannot tell what a line would run, it stops the line.

import { resolve } from "node:path"

/** A program is denied when each pattern matches one of its arguments. */
const DENIED = [
  { program: "git", needs: [/^reset$/, /^--hard$/] },
  { program: "git", needs: [/^push$/, /^(-[a-z]*f$|--force$|\+)/] },
  { program: "rm", needs: [/^(-[a-z]*r|--recursive)/i] },
  { program: "find", needs: [/^(-delete|rm)$/] },
  { program: "python3", needs: [/\brmtree\b/] },
]
const SECRET_FILE = /(^|[/=@])\.env(\.(?!example$)\w+)?$/

const KEYWORDS = new Set("! { if then elif else while until do".split(" "))
const WRAPPERS = new Set("builtin command coproc env exec find function nice nohup setsid stdbuf sudo time timeout xargs".split(" "))
const SHELLS = new Set("bash dash eval sh source trap zsh".split(" "))
const INTERPRETERS = new Set("awk node perl python python3 ruby".split(" "))

// In a word, these stand for an expansion: one that bash may split into several words, and one in quotes.
const [ANY_WORDS, ANY_TEXT] = ["\uE000", "\uE001"]
const EXPANSION = /[\uE000\uE001]/

/** @typedef {{ words: string[], files: string[] }} Command `files` are those of its redirections. */

/** Collects every simple command of a shell line, however deep it stands. */
class Reader {
  at = 0
  /** @type {{ end: string, isQuoted: boolean, stripsTabs: boolean }[]} */
  heredocs = []

  /**
   * @param {string} text
   * @param {Command[]} commands
   */
  constructor(text, commands = []) {
    this.text = text
    this.commands = commands
  }

  /** @param {RegExp} pattern A sticky one. */
  take(pattern) {
    pattern.lastIndex = this.at
    const match = pattern.exec(this.text)
    if (match) this.at = pattern.lastIndex
    return match?.[0]
  }

  /** Reads commands up to an unmatched `)`. In arithmetic, `<<` starts no heredoc. */
  list(isArithmetic = false) {
    let command = this.startCommand()
    let openCases = 0
    while (this.at < this.text.length) {
      if (this.take(/([ \t]|\\\n)+|#[^\n]*/y)) continue
      const redirection = this.take(/\d*(<<<|<<-?|&>>?|[<>][&|>]?(?!\())/y)
      if (redirection) {
        this.redirect(command, isArithmetic ? "" : redirection)
        continue
      }
      const operator = this.take(/\(\(?|[);&|\n]/y)
      if (operator === ")" && openCases === 0) break
      if (operator === "\n") this.heredocBodies()
      if (operator === "((") this.list(true)
      if (operator?.startsWith("(")) this.list(isArithmetic)
      if (operator) {
        command = this.startCommand()
        continue
      }
      const word = this.word()
      const isFirst = command.words.length === 0
      if (isFirst && word === "case") openCases++
      if (isFirst && word === "esac") openCases--
      if (!isFirst || !(KEYWORDS.has(word) || /^\w+(\[.*])?\+?=/.test(word))) command.words.push(word)
      else command.files.push(word)
    }
    return this.commands
  }

  startCommand() {
    /** @type {Command} */
    const command = { words: [], files: [] }
    this.commands.push(command)
    return command
  }

  /**
   * @param {Command} command
   * @param {string} operator
   */
  redirect(command, operator) {
    this.take(/[ \t]*/y)
    const start = this.at
    const word = this.word()
    const isQuoted = /["'\\]/.test(this.text.slice(start, this.at))
    if (/^\d*<<-?$/.test(operator)) this.heredocs.push({ end: word, isQuoted, stripsTabs: operator.endsWith("-") })
    else command.files.push(word)
  }

  heredocBodies() {
    for (const { end, isQuoted, stripsTabs } of this.heredocs.splice(0)) {
      let body = ""
      for (let line; (line = this.take(/[^\n]*\n?/y)); body += line) {
        if ((stripsTabs ? line.replace(/^\t+/, "") : line).replace("\n", "") === end) break
      }
      if (!isQuoted) new Reader(body, this.commands).quoted("")
    }
  }

  /** Reads one word, and returns it without its quotes. */
  word(plain = /[^ \t\n;&|()<>]/y) {
    let word = ""
    for (let part; (part = this.wordPart(plain)) !== undefined; ) word += part
    return word
  }

  /** @param {RegExp} plain */
  wordPart(plain) {
    if (this.take(/\\\n/y)) return ""
    if (this.take(/\$?"/y)) return this.quoted('"')
    const single = this.take(/'[^']*'|\$'[^'\\]*'/y)
    if (single) return single.slice(single.indexOf("'") + 1, -1)
    if (this.take(/\$'([^'\\]|\\[^])*'/y)) return ANY_TEXT
    if (this.take(/[<>]\(/y)) return this.list(), ANY_TEXT
    if (this.expansion(false)) return ANY_WORDS
    return this.take(/\\[^]/y)?.[1] ?? this.take(plain)
  }

  /** @param {string} end Reads text in which only expansions are special, up to this character. */
  quoted(end) {
    let text = ""
    while (this.at < this.text.length) {
      if (this.expansion(true)) text += ANY_TEXT
      else if (this.take(/\\(?=[$`"\\])/y)) text += this.text[this.at++]
      else if (end === "}" && this.take(/"/y)) text += this.quoted('"')
      else if (this.text[this.at++] === end) break
      else text += this.text[this.at - 1]
    }
    return text
  }

  /** @param {boolean} isQuoted Reads an expansion, if one starts here. */
  expansion(isQuoted) {
    const start = this.take(/\$[({]|\$(\w+|[@*#?$!-])|`([^`\\]|\\[^])*`/y)
    if (start === "$(") this.list(this.text[this.at] === "(")
    else if (start === "${" && isQuoted) this.quoted("}")
    else if (start === "${") this.word(/[^}]/y)
    else if (start?.startsWith("`")) new Reader(start.slice(1, -1).replace(/\\([$`\\])/g, "$1"), this.commands).list()
    return start !== undefined
  }
}

/** @param {string} word */
const programOf = (word) => word.slice(word.lastIndexOf("/") + 1)

/** @param {string} path Throws if this is a secret file, or may expand to one. */
function inspectPath(path) {
  const [known, ...unknown] = programOf(path).split(EXPANSION)
  const mayBeSecret = unknown.length > 0 && known !== "" && ".env".startsWith(known)
  if (mayBeSecret || SECRET_FILE.test(resolve("/", path))) throw new Error("guard: .env files are off limits")
}

/** @param {string[]} words A program and its arguments. */
function inspectProgram([first, ...args]) {
  // An argument that is only known when the line runs may be one of those that are needed.
  const unknown = args.some((arg) => arg.includes(ANY_WORDS)) ? Infinity : args.filter((arg) => arg.includes(ANY_TEXT)).length
  for (const { program, needs } of DENIED) {
    const missing = needs.filter((need) => !args.some((arg) => need.test(arg)))
    if (program === programOf(first) && missing.length <= unknown) throw new Error("guard: this command destroys work")
  }
}

/** @param {string} script In another language. Each of its strings may be a shell line, or one word of a command. */
function inspectScript(script) {
  const strings = [...script.matchAll(/(["'])(.*?)\1/g)].map((match) => match[2])
  for (const [at, text] of strings.entries()) {
    inspectLine(text)
    inspectProgram(strings.slice(at))
  }
}

/** @param {string} line */
function inspectLine(line) {
  /** @type {string[]} */
  let piped = []
  for (const command of new Reader(line).list()) {
    const words = command.words.includes("xargs") ? [...command.words, ...piped] : command.words
    piped = command.words.slice(1)
    const [first = ""] = words
    for (const path of [...command.files, ...(first === "echo" ? [] : words)]) inspectPath(path)

    // Behind a wrapper, any word may be the program.
    const programs = WRAPPERS.has(programOf(first)) ? words : words.slice(0, 1)
    const isUnknown = EXPANSION.test(first) || /^\{.*,/.test(first) || programs.some((word) => word.includes(ANY_WORDS))
    if (isUnknown) throw new Error("guard: cannot tell which program this runs")
    for (const word of new Set(programs)) inspectProgram(words.slice(words.indexOf(word)))
    if (programs.some((word) => INTERPRETERS.has(programOf(word)))) inspectScript(words.join(" "))
    const shell = programs.findIndex((word) => SHELLS.has(programOf(word)) || word === "-S")
    if (shell < 0) continue
    const scripts = words.slice(shell + 1).filter((word) => words[shell] === "eval" || !word.startsWith("-"))
    if (scripts.length === 0) throw new Error("guard: cannot tell what this shell is fed")
    for (const script of words[shell] === "eval" ? [scripts.join(" ")] : scripts) inspectLine(script)
  }
}

/**
 * Throws if the call must not run. A throw is the only verdict that the hosts take.
 * @param {Record<string, unknown> | undefined} args
 */
function inspect(args) {
  // V2 calls `filePath` `path`, and V1's grep has a `path` too.
  for (const name of ["command", "filePath", "path", "patchText"]) {
    const value = args?.[name]
    if (typeof value !== "string") continue
    if (name === "command") inspectLine(value)
    else if (name === "patchText") for (const [, path] of value.matchAll(/^\*\*\* [\w ]+: (.*)/gm)) inspectPath(path)
    else inspectPath(value)
  }
}

/**
 * A search of a folder names no secret file, but may show lines of one. Both hosts list each file's
 * path and a colon, and then its lines, indented and with empty ones between them.
 * @param {string} found
 */
const withoutSecrets = (found) => found.replace(/^(.*):\n(  .*\n*)+/gm, (lines, path) => (SECRET_FILE.test(path) ? "" : lines))

export default {
  id: "guard",

  /** @type {import("@opencode-ai/plugin").Plugin} */
  server: async () => ({
    "tool.execute.before": async (_, output) => inspect(output.args),
    async "tool.execute.after"({ tool }, result) {
      if (tool === "grep") result.output = withoutSecrets(result.output)
    },
  }),

  /** @param {{ tool: { hook(name: string, hook: (event: any) => void): Promise<unknown> } }} context */
  async setup({ tool }) {
    await tool.hook("execute.before", (event) => inspect(event.input))
    await tool.hook("execute.after", ({ tool, result }) => {
      if (tool === "grep") for (const part of result?.content ?? []) part.text = withoutSecrets(part.text)
    })
  },
}
