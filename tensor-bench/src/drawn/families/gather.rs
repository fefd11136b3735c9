//! Reading a dense tensor by index or by mask.

use tensor_core::{Element, Index, Tensor};
use tensor_ops::{BooleanMask, Gather, GatherElements, GatherNd, Nonzero};

use crate::agreement::Agreement;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::with_type;
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) static FAMILY: Family =
    Family { name: "gather", draw, inputs, ours, agreement: |_| Agreement::Exact };

/// An index has `kept` percent as many entries as the places that it points to. A mask, and the
/// coordinates of `gather_nd`, cover the first `depth` axes.
fn draw(dice: &mut Dice) -> Option<Cost> {
    let operations = ["gather", "gather_elements", "gather_nd", "mask", "nonzero"];
    let operation = dice.in_turn("operation", &operations);
    let size =
        if operation == "nonzero" { 1 } else { dice.values(&["f16", "bf16", "f64", "i32", "i64"]) };
    let (rank, kept) = (dice.kind(1..=4), dice.kept());
    let shape = dice.shape(rank, 10_000..=30_000_000)?;
    let total: usize = shape.iter().product();
    if operation == "nonzero" {
        let found = total * kept / 100;
        return Some(
            Cost::stream(total, 1) + Cost::stream(found, 8 * rank) + Cost::work(found, 0.5),
        );
    }
    // The axes before those that are picked from, the places there, and the elements at each place.
    let (outer, places) = match operation {
        "gather" | "gather_elements" => {
            let axis = dice.axis(rank);
            (shape[..axis].iter().product(), shape[axis])
        }
        _ => (1, shape[..dice.pick("depth", &[1, 2, 3, 4][..rank])].iter().product()),
    };
    let (inner, picks) = (total / outer / places, share(places, kept));
    let reading = match operation {
        "mask" => Cost::stream(places, 1) + Cost::pick(picks, places, inner * size),
        "gather_elements" => {
            let picks = outer * picks * inner;
            Cost::stream(picks, dice.ids()) + Cost::pick(picks, total, size)
        }
        _ => {
            Cost::stream(picks, dice.ids())
                + Cost::pick(outer * picks, outer * places, inner * size)
        }
    };
    Some(reading + Cost::stream(outer * picks * inner, size))
}

fn share(places: usize, percent: usize) -> usize {
    (places * percent).div_ceil(100)
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (shape, kept) = (data.settings.list("shape")?, data.count("kept")?);
    let (name, picks) = match data.settings.word("operation")? {
        "nonzero" => return Ok(data.inputs().with("x", data.mask(&shape)?)),
        "mask" => ("mask", data.mask(&shape[..data.count("depth")?])?.into()),
        "gather_nd" => {
            let places = &shape[..data.count("depth")?];
            ("index", data.coordinates(share(places.iter().product(), kept), places)?)
        }
        "gather_elements" => {
            let (axis, mut picked) = (data.count("axis")?, shape.clone());
            picked[axis] = share(shape[axis], kept);
            ("index", data.ids_along(&picked, axis, shape[axis])?)
        }
        _ => {
            let places = shape[data.count("axis")?];
            ("index", data.ids(share(places, kept), places)?)
        }
    };
    Ok(data.inputs().with("x", data.values(&shape)?).with(name, picks))
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    if inputs.settings.is("operation", "nonzero") {
        let x = inputs.tensor::<bool>("x")?;
        return Ok(Call::fresh(move || Ok(Nonzero::new().run(&*backend, &x)?)));
    }
    with_type!(inputs.any("x")?.dtype(), T: numbers => {
        let x = inputs.tensor::<T>("x")?;
        if inputs.settings.is("operation", "mask") {
            let mask = inputs.tensor::<bool>("mask")?;
            return Ok(Call::fresh(move || Ok(BooleanMask::along(0).run(&*backend, &x, &mask)?)));
        }
        with_type!(inputs.any("index")?.dtype(), I: indices => gather::<T, I>(x, inputs, backend))
    })
}

fn gather<T: Element, I: Index>(
    x: Tensor<T>,
    inputs: &Inputs,
    backend: SharedBackend,
) -> Result<Call> {
    let index = inputs.tensor::<I>("index")?;
    Ok(match inputs.settings.word("operation")? {
        "gather_nd" => Call::fresh(move || Ok(GatherNd::new().run(&*backend, &x, &index)?)),
        "gather_elements" => {
            let gather = GatherElements::along(inputs.settings.get("axis")?);
            Call::fresh(move || Ok(gather.run(&*backend, &x, &index)?))
        }
        _ => {
            let gather = Gather::along(inputs.settings.get("axis")?);
            Call::fresh(move || Ok(gather.run(&*backend, &x, &index)?))
        }
    })
}
