//! `--stdin`: one call and one answer a line.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use permcheck::Profile;
use permcheck_core::config::Policy;
use permcheck_core::explain::{self, Decision};
use permcheck_core::limits::MESSAGE_BYTES;
use permcheck_core::machine::Workspace;
use permcheck_core::tools::Call;
use permcheck_harness::report::text::Plain;
use serde::{Deserialize, Serialize};

use crate::output::Format;

pub fn answer_each(
    workspace: &Workspace,
    policy: &Policy,
    default_agent: Option<&str>,
    format: Format,
) -> Result<()> {
    #[derive(Deserialize)]
    struct Line {
        tool: String,
        #[serde(default)]
        args: serde_json::Map<String, serde_json::Value>,
        agent: Option<String>,
    }
    #[derive(Serialize)]
    struct Answer<'a> {
        #[serde(flatten)]
        decision: Decision<'a>,
        profile: Profile,
    }
    let answer = |line: &[u8], output: &mut Vec<u8>| -> Result<()> {
        ensure!(line.len() <= MESSAGE_BYTES, "longer than {} MiB", MESSAGE_BYTES >> 20);
        let Line { tool, args, agent } =
            serde_json::from_slice(line).context(r#"expected {"tool", "args"}"#)?;
        let agent = policy.agent(agent.as_deref().or(default_agent)).map_err(anyhow::Error::msg)?;
        let call = Call { tool, args };
        let decision = explain::decide(&call, agent, workspace, policy)?;
        match format {
            Format::Json => {
                serde_json::to_writer(&mut *output, &Answer { decision, profile: policy.profile })?
            }
            Format::Text => write!(output, "{:5} {}", decision.effect, Plain(&call))?,
        }
        output.push(b'\n');
        Ok(())
    };

    let mut input = BufReader::with_capacity(64 << 10, io::stdin().lock());
    let mut output = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let (mut line, mut answered) = (Vec::new(), Vec::new());
    for number in 1_u64.. {
        // A caller may wait for each answer before it sends the next call.
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
        if input.by_ref().take(MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if !text.trim_ascii().is_empty() {
            answer(text, &mut answered).map_err(|error| anyhow!("stdin:{number}: {error:#}"))?;
            output.write_all(&answered)?;
        }
        line.clear();
        answered.clear();
    }
    Ok(())
}
