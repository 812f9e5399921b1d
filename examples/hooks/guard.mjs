#!/usr/bin/env node
// A hook for Claude Code, Codex, Gemini CLI and Copilot CLI. It stops `git reset --hard`.
//
// Status 2 with a reason on stderr and nothing on stdout is the one deny that all four obey.
// It never prints an allow, which would also lift the user's own prompt.
import { readFileSync } from "node:fs";

/** The names that the hosts have for their shell tool. */
const SHELLS = ["Bash", "bash", "run_shell_command"];

/**
 * It does not parse the line, so it also stops one that only quotes the command.
 * @param {string} line
 */
function resetsHard(line) {
  const bare = line.replaceAll(/\\\n|["'\\]/g, "");
  const git = bare.indexOf("git");
  const reset = git < 0 ? -1 : bare.indexOf("reset", git);
  return reset >= 0 && bare.includes("--ha", reset);
}

/** @returns {string | undefined} Why the call on stdin must not run. */
function objection() {
  const request = JSON.parse(readFileSync(0, "utf8"));
  const [tool, input] = [request.tool_name ?? request.toolName, request.tool_input ?? request.toolArgs];
  if (typeof tool !== "string") return "the request names no tool";
  if (SHELLS.includes(tool) && resetsHard(String(input.command))) return "git reset --hard discards work";
  return undefined;
}

/** @type {string | undefined} */
let reason;
try {
  reason = objection();
} catch (error) {
  // After a crash, three of the four hosts would run the call.
  reason = `the guard failed: ${error}`;
}
if (reason) {
  console.error(reason);
  process.exitCode = 2;
}
