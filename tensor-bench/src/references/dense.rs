//! References for the graph benchmarks.

use tensor_core::Tensor;

use crate::contender::Call;
use crate::error::Result;
use crate::inputs::Inputs;

pub(crate) fn add_one(inputs: &Inputs) -> Result<Call> {
    let x = inputs.tensor::<f32>("x")?;
    Ok(Call::fresh(move || Ok(x.as_slice().iter().map(|value| value + 1.0).collect())))
}

/// Starting from `h = x`, each layer sets `h` to the softmax of each row of `h * x + x`.
pub(crate) fn layers(inputs: &Inputs) -> Result<Call> {
    let (x, layers) = (inputs.tensor::<f32>("x")?, inputs.count("layers")?);
    Ok(Call::fresh(move || {
        let mut hidden = x.to_vec();
        for (hidden, x) in hidden.chunks_mut(x.shape()[1]).zip(x.rows()) {
            for _ in 0..layers {
                hidden.iter_mut().zip(x).for_each(|(h, x)| *h = (*h * x + x).exp());
                let total: f32 = hidden.iter().sum();
                hidden.iter_mut().for_each(|h| *h /= total);
            }
        }
        Ok(Tensor::from_vec(hidden, x.shape())?)
    }))
}
