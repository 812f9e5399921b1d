//! Raw bytes as an adapter's input. Each line gets one line of JSON, in order, with its own id.

use permcheck_targets::evaluator::serve;
use serde_json::Value;

pub fn check(bytes: &[u8]) {
    let mut output = Vec::new();
    serve(bytes, &mut output, None).expect("memory cannot fail");
    let lines = |bytes: &[u8]| -> Vec<Value> {
        let lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
        lines.map(|line| serde_json::from_slice(line).unwrap_or_default()).collect()
    };
    let (requests, answers) = (lines(bytes), lines(&output));
    assert_eq!(requests.len(), answers.len());
    for (request, answer) in requests.iter().zip(&answers) {
        let kinds = ["protocol", "effects", "outcomes", "refused", "error"]
            .iter()
            .filter(|kind| answer.get(kind).is_some());
        assert_eq!(kinds.count(), 1, "{answer}");
        if request.is_object() && request["op"] != "hello" && answer.get("protocol").is_none() {
            assert_eq!(answer["id"], request["id"]);
        }
        if let Some((effects, queries)) =
            answer["effects"].as_array().zip(request["queries"].as_array())
        {
            assert_eq!(effects.len(), queries.len());
        }
    }
}
