//! `--stdin`: one call and one answer a line.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use permcheck::Profile;
use permcheck_analysis::OtherRelease;
use permcheck_core::explain::Decision;
use permcheck_core::limits::MESSAGE_BYTES;
use permcheck_core::tools::Call;
use permcheck_harness::report::text::Plain;
use serde::{Deserialize, Serialize};

use super::predictor::{Caller, Predictor};
use crate::output::Format;

#[derive(Deserialize)]
struct Line {
    tool: String,
    #[serde(default)]
    args: serde_json::Map<String, serde_json::Value>,
    agent: Option<String>,
    via: Option<String>,
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    decision: Decision<'a>,
    profile: Profile,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_release: Option<OtherRelease>,
}

/// `by_default` makes each call that names no agent of its own.
pub fn answer_each(
    predictor: &Predictor,
    other: Option<&Predictor>,
    by_default: Caller,
    format: Format,
) -> Result<()> {
    let answer = |line: &[u8], output: &mut Vec<u8>| -> Result<()> {
        ensure!(line.len() <= MESSAGE_BYTES, "longer than {} MiB", MESSAGE_BYTES >> 20);
        let Line { tool, args, agent, via } =
            serde_json::from_slice(line).context(r#"expected {"tool", "args"}"#)?;
        let caller = Caller {
            agent: agent.as_deref().or(by_default.agent),
            via: via.as_deref().or(by_default.via),
        };
        let call = Call { tool, args };
        let decision = predictor.predict(&call, caller)?.decision;
        let other_release = other.and_then(|other| other.unless(decision.effect, &call, caller));
        if format == Format::Json {
            let answer = Answer { decision, profile: predictor.policy.profile, other_release };
            serde_json::to_writer(&mut *output, &answer)?;
        } else {
            write!(output, "{:5} {}", decision.effect, Plain(&call))?;
            if let Some(OtherRelease { profile, effect }) = other_release {
                write!(output, "  ({effect} on {profile})")?;
            }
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
