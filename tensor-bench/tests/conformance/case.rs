//! The verdict on one case.

use serde_json::Value;
use tensor_ops::Backend;

use crate::args::Args;
use crate::array::Array;
use crate::compare::{compare, same_bits};
use crate::fault::Fault;
use crate::operations;

/// Passes if every backend gives the expected answer, and all give the same bits.
pub fn check(case: &Value, backends: &[(&str, &dyn Backend)]) -> Result<(), String> {
    let name = case["op"].as_str().ok_or("unreadable: the case has no op")?;
    let args = Args::new(case["args"].as_object().ok_or("unreadable: the case has no args")?);
    let (operation, precision) =
        operations::find(name, &args).ok_or_else(|| format!("unknown operation {name:?}"))?;
    let expected = expected_outputs(case)?;

    let mut first: Option<Vec<Array>> = None;
    for &(backend_name, backend) in backends {
        let fail = |reason: String| format!("on {backend_name}, {reason}");
        let (outputs, expected) = match (operation(backend, &args), &expected) {
            (Err(Fault::Unreadable(reason)), _) => return Err(format!("unreadable: {reason}")),
            (Err(Fault::Refused(_)), None) => continue,
            (Err(Fault::Refused(error)), Some(_)) => return Err(fail(format!("refused: {error}"))),
            (Ok(_), None) => return Err(fail("succeeded, but an error is expected".into())),
            (Ok(outputs), Some(expected)) => (outputs, expected),
        };
        if outputs.len() != expected.len() {
            return Err(fail(format!("{} outputs, expected {}", outputs.len(), expected.len())));
        }
        for (n, (output, expected)) in outputs.iter().zip(expected).enumerate() {
            let as_lists = name.starts_with("ragged_") || expected.is_ragged();
            compare(output, expected, as_lists, precision)
                .and_then(|()| first.as_ref().map_or(Ok(()), |first| same_bits(output, &first[n])))
                .map_err(|reason| fail(format!("output {n}: {reason}")))?;
        }
        first.get_or_insert(outputs);
    }
    Ok(())
}

/// `None` if the case expects an error.
fn expected_outputs(case: &Value) -> Result<Option<Vec<Array>>, String> {
    if case["expect"] == "error" {
        return Ok(None);
    }
    let outputs = case.as_object().map(|case| Args::new(case).get("expect"));
    outputs.transpose().map_err(|fault| match fault {
        Fault::Refused(error) => format!("unreadable: expect: {error}"),
        Fault::Unreadable(reason) => format!("unreadable: {reason}"),
    })
}
