//! What the loops are asked to do, and the ways they offer to do it.
//!
//! The driver is the only client, so a request that lacks something is a bug, and panics.

use std::ops::Index;

use serde_json::Value;

use crate::array::Array;

/// One workload's settings and inputs.
pub struct Job {
    pub operation: String,
    settings: Value,
    inputs: Vec<(String, Array)>,
}

impl Job {
    /// The job of a `prepare` request, with inputs that are still to be read.
    pub fn new(request: &Value) -> Self {
        let text = |value: &Value| value.as_str().expect("a name is text").to_owned();
        let input = |tensor: &Value| {
            let shape: Vec<usize> =
                serde_json::from_value(tensor["shape"].clone()).expect("a shape");
            (text(&tensor["name"]), Array::zeros(&text(&tensor["dtype"]), &shape))
        };
        let inputs = request["tensors"].as_array().into_iter().flatten().map(input).collect();
        Self {
            operation: text(&request["operation"]),
            settings: request["settings"].clone(),
            inputs,
        }
    }

    pub fn arrays_mut(&mut self) -> impl Iterator<Item = &mut Array> {
        self.inputs.iter_mut().map(|(_, array)| array)
    }

    pub fn input(&self, name: &str) -> Option<&Array> {
        self.inputs.iter().find(|(other, _)| other == name).map(|(_, array)| array)
    }

    pub fn has(&self, name: &str) -> bool {
        self.settings[name].is_string()
    }

    pub fn word(&self, name: &str) -> &str {
        self.settings[name].as_str().unwrap_or_else(|| panic!("there is no setting `{name}`"))
    }

    pub fn list(&self, name: &str) -> Vec<usize> {
        self.word(name).split(',').map(|number| number.parse().expect("a number")).collect()
    }

    pub fn count(&self, name: &str) -> usize {
        self.list(name)[0]
    }
}

impl Index<&str> for Job {
    type Output = Array;

    fn index(&self, name: &str) -> &Array {
        self.input(name).unwrap_or_else(|| panic!("there is no input `{name}`"))
    }
}

type Call<'a> = Box<dyn FnMut(&mut [Array]) + Send + 'a>;

/// One way to do a job, with the outputs that each call writes.
pub struct Form<'a> {
    pub name: &'static str,
    pub outputs: Vec<Array>,
    call: Call<'a>,
}

impl<'a> Form<'a> {
    pub fn new<const N: usize>(
        name: &'static str,
        outputs: [Array; N],
        mut call: impl FnMut(&mut [Array; N]) + Send + 'a,
    ) -> Self {
        let call =
            move |outputs: &mut [Array]| call(outputs.try_into().expect("they are the same"));
        Self { name, outputs: outputs.into(), call: Box::new(call) }
    }

    pub fn call(&mut self) {
        (self.call)(&mut self.outputs);
    }
}
