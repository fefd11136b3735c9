//! From words, codes and measurements to ids, and the work on text that comes before.

use tensor_core::{AnyTensor, Number, Tensor};
use tensor_ops::{
    AsKeys, Bincount, Bucketize, CrossFeature, FormatNumbers, HashBucket, HashedCross, JoinStrings,
    KeyType, Lowercase, NGrams, ParseNumbers, SplitStrings, StringLengths, Substring, TextUnit,
    Unique, Vocabulary, format_numbers, join_strings, sort,
};
use tensor_ragged::{RaggedStrings, RaggedTensor, StringTensor};

use crate::agreement::Agreement;
use crate::contender::{Answer, Call, SharedBackend, components};
use crate::drawn::typed::with_type;
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) static FAMILY: Family =
    Family { name: "keys", draw, inputs, ours, agreement: |_| Agreement::Exact };

/// Each turn draws one of its operations.
const TURNS: [&[&str]; 5] = [
    &["unique"],
    &["vocabulary_lookup"],
    &["hash_bucket", "hash_bucket", "hashed_cross"],
    &["split", "split", "join", "ngrams", "lowercase", "substring", "string_lengths"],
    &["bucketize", "bucketize", "bincount", "parse_numbers", "format_numbers"],
];
/// A vocabulary lacks one key in this many.
const UNKNOWN: usize = 10;
const LETTERS: &[u8; 62] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

fn draw(dice: &mut Dice) -> Option<Cost> {
    let turn = dice.in_turn("operation", &[0, 1, 2, 3, 4]);
    let operation = dice.pick("operation", TURNS[turn]);
    let count = dice.size("count", 1000..=10_000_000);
    let each = |size, nanoseconds| Cost::stream(count, size) + Cost::work(count, nanoseconds);
    match operation {
        "bucketize" => {
            let size = dice.values(&["f64", "i32", "i64"]);
            return Some(each(size + 8, f64::from(dice.size("boundaries", 2..=100_000).ilog2())));
        }
        "parse_numbers" | "format_numbers" => return Some(each(24, 12.0)),
        _ => {}
    }
    let distinct = dice.size("distinct", 100..=5_000_000);
    if operation == "bincount" {
        return Some(each(dice.ids(), 0.5) + Cost::stream(distinct, 8));
    }
    dice.spread("ids");
    let size = match dice.pick("key", if turn < 3 { &["str", "str", "i64"] } else { &["str"] }) {
        "str" => dice.size("bytes", 1..=200) + 8,
        _ => 8,
    };
    let table = |keys| Cost::pick(count, keys, size + 16);
    let rest = match operation {
        "unique" => each(8, 5.0) + table(distinct.min(count)),
        "vocabulary_lookup" => each(8, 4.0) + table(distinct),
        "hash_bucket" | "hashed_cross" => {
            dice.size("buckets", 1000..=10_000_000);
            each(8, 5.0)
        }
        "string_lengths" => each(8, 0.5),
        "lowercase" => each(size, 0.0),
        "substring" => each(8 + dice.size("length", 1..=20), 4.0),
        _ => {
            dice.size("mean", 2..=200);
            if operation == "split" {
                dice.pick("on", &["whitespace", "comma"]);
            }
            if operation == "ngrams" { each(2 * size, 12.0) } else { each(size, 3.0) }
        }
    };
    Some(each(size, 0.0) + rest)
}

/// Spreads numbers over all 64 bits, one to one.
fn scramble(n: i64) -> i64 {
    let mixed = (n as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9) as i64
}

/// The string for each of `ids`: its digits, filled up to between half and one and a half times the
/// mean length.
fn words(ids: &[i64], mean: usize) -> Result<StringTensor> {
    let (mut bytes, mut splits) = (Vec::new(), vec![0]);
    for &id in ids {
        let (start, mut noise) = (bytes.len(), scramble(id) as u64);
        let end = start + (mean / 2 + (noise >> 32) as usize % (mean + 1)).min(200);
        let digits =
            std::iter::successors(Some(id as usize), |rest| Some(rest / 62).filter(|&n| n > 0));
        bytes.extend(digits.map(|rest| LETTERS[rest % 62]));
        bytes.extend((bytes.len() < end).then_some(b'_'));
        bytes.extend((bytes.len()..end).map(|_| {
            noise = noise.rotate_left(5);
            LETTERS[noise as usize % 32]
        }));
        splits.push(bytes.len() as i64);
    }
    Ok(StringTensor::from_utf8(RaggedTensor::from_row_splits(bytes, splits)?, [ids.len()])?)
}

/// The names of a list of keys, and of the splits that it has if they are strings.
type Names = [&'static str; 2];

const KEYS: Names = ["keys", "key_splits"];
/// A vocabulary's keys, or the second feature of a cross.
const OTHERS: Names = ["others", "other_splits"];

fn with_strings(inputs: Inputs, [bytes, splits]: Names, strings: &StringTensor) -> Inputs {
    let rows = strings.bytes();
    inputs.with(bytes, rows.flat_values().clone()).with(splits, rows.nested_row_splits()[0].clone())
}

fn with_keys(inputs: Inputs, names: Names, ids: &[i64]) -> Result<Inputs> {
    if inputs.settings.is("key", "i64") {
        return Ok(inputs.with(names[0], Tensor::from_iter(ids.iter().copied().map(scramble))));
    }
    let strings = words(ids, inputs.count("bytes")?)?;
    Ok(with_strings(inputs, names, &strings))
}

fn strings(inputs: &Inputs, [bytes, splits]: Names) -> Result<StringTensor> {
    let rows = RaggedTensor::from_row_splits(inputs.tensor::<u8>(bytes)?, inputs.tensor(splits)?)?;
    Ok(StringTensor::from_utf8(rows.clone(), [rows.nrows()])?)
}

/// The splits of rows of at least one word, which hold `count` together.
fn sentences(data: &mut Data<'_>, count: usize) -> Result<Tensor<i64>> {
    let lengths = data.random.uniform(&[count], 2 * data.count("mean")? - 1)?;
    let starts = lengths.iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len + 1)));
    Ok(starts.take_while(|&start| start < count as i64).chain([count as i64]).collect())
}

fn ascending(x: AnyTensor) -> Result<AnyTensor> {
    with_type!(x.dtype(), T: [f32, f64, i32, i64] => Ok(sort(x.downcast::<T>()?, 0)?.into()))
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (count, inputs) = (data.count("count")?, data.inputs());
    let operation = data.settings.word("operation")?;
    match operation {
        "bucketize" => {
            let boundaries = ascending(data.values(&[data.count("boundaries")?])?)?;
            return Ok(inputs.with("x", data.values(&[count])?).with("boundaries", boundaries));
        }
        "bincount" => return Ok(inputs.with("x", data.ids(count, data.count("distinct")?)?)),
        "format_numbers" => return Ok(inputs.with("x", data.random.uniform(&[count], 1 << 30)?)),
        "parse_numbers" => {
            return Ok(with_strings(inputs, KEYS, &format_numbers(data.random.normal(&[count])?)?));
        }
        _ => {}
    }
    let distinct = data.count("distinct")?;
    let inputs = with_keys(inputs, KEYS, data.positions(count, distinct, count)?.as_slice())?;
    match operation {
        "vocabulary_lookup" => {
            let known = (0..distinct).filter(|id| id % UNKNOWN < UNKNOWN - 1);
            with_keys(inputs, OTHERS, &Vec::from_iter(known.map(|id| id as i64)))
        }
        "hashed_cross" => {
            with_keys(inputs, OTHERS, data.positions(count, distinct, count)?.as_slice())
        }
        "join" | "ngrams" => Ok(inputs.with("row_splits", sentences(data, count)?)),
        "split" => {
            let rows =
                RaggedStrings::from_row_splits(strings(&inputs, KEYS)?, sentences(data, count)?)?;
            let lines =
                join_strings(rows, if inputs.settings.is("on", "comma") { "," } else { " " })?;
            Ok(with_strings(inputs, KEYS, lines.flat_values()))
        }
        _ => Ok(inputs),
    }
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    match inputs.settings.word("operation")? {
        "bucketize" => {
            with_type!(inputs.any("x")?.dtype(), T: [f32, f64, i32, i64] => bucketize::<T>(inputs, backend))
        }
        "bincount" => with_type!(inputs.any("x")?.dtype(), I: indices => {
            let ids = inputs.tensor::<I>("x")?;
            Ok(Call::fresh(move || Ok(Bincount::new().run(&*backend, &ids)?)))
        }),
        "format_numbers" => {
            let x = inputs.tensor::<i64>("x")?;
            Ok(text(move || FormatNumbers::new().run(&*backend, &x)))
        }
        "unique" | "vocabulary_lookup" | "hash_bucket" | "hashed_cross" => {
            match inputs.settings.is("key", "str") {
                true => on_keys::<str>(inputs, backend, strings, |keys| components(keys.bytes())),
                false => on_keys::<i64>(
                    inputs,
                    backend,
                    |inputs, [name, _]| inputs.tensor(name),
                    |keys| vec![keys.clone().into()],
                ),
            }
        }
        _ => on_text(inputs, backend),
    }
}

fn bucketize<T: Number>(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (x, boundaries) = (inputs.tensor::<T>("x")?, inputs.tensor::<T>("boundaries")?);
    Ok(Call::fresh(move || Ok(Bucketize::new().run(&*backend, &x, &boundaries)?)))
}

fn on_keys<K: KeyType + ?Sized>(
    inputs: &Inputs,
    backend: SharedBackend,
    read: fn(&Inputs, Names) -> Result<K::Tensor>,
    answer: fn(&K::Tensor) -> Answer,
) -> Result<Call>
where
    for<'a> &'a K::Tensor: AsKeys<K, Ids = Tensor<i64>>,
{
    let keys = read(inputs, KEYS)?;
    Ok(match inputs.settings.word("operation")? {
        "unique" => Call::new(
            move || Ok(Unique::new().run::<K, _>(&*backend, &keys)?),
            move |found| {
                Ok([answer(&found.values), vec![found.inverse.into(), found.counts.into()]]
                    .concat())
            },
        ),
        "vocabulary_lookup" => {
            let vocabulary = Vocabulary::<K>::new(read(inputs, OTHERS)?)?;
            Call::fresh(move || Ok(vocabulary.lookup_on(&*backend, &keys)?))
        }
        "hash_bucket" => {
            let hash = HashBucket::new(inputs.settings.get("buckets")?);
            Call::fresh(move || Ok(hash.run::<K, _>(&*backend, &keys)?))
        }
        _ => {
            let (cross, others) =
                (HashedCross::new(inputs.settings.get("buckets")?), read(inputs, OTHERS)?);
            Call::fresh(move || {
                let features = [CrossFeature::new::<K>(&keys)?, CrossFeature::new::<K>(&others)?];
                Ok(cross.run(&*backend, &features)?.into_flat_values())
            })
        }
    })
}

fn text(mut call: impl FnMut() -> tensor_core::Result<StringTensor> + 'static) -> Call {
    Call::new(move || Ok(call()?), |strings| Ok(components(strings.bytes())))
}

fn rows(mut call: impl FnMut() -> tensor_core::Result<RaggedStrings> + 'static) -> Call {
    Call::new(
        move || Ok(call()?),
        |rows| {
            let splits = rows.nested_row_splits()[0].clone().into();
            Ok([components(rows.flat_values().bytes()), vec![splits]].concat())
        },
    )
}

fn rows_of(words: &StringTensor, inputs: &Inputs) -> Result<RaggedStrings> {
    Ok(RaggedStrings::from_row_splits(words.clone(), inputs.tensor("row_splits")?)?)
}

fn on_text(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let x = strings(inputs, KEYS)?;
    Ok(match inputs.settings.word("operation")? {
        "split" => {
            let on_comma = inputs.settings.is("on", "comma");
            let split = if on_comma { SplitStrings::on(",") } else { SplitStrings::whitespace() };
            rows(move || split.run(&*backend, &x))
        }
        "join" => {
            let (join, words) = (JoinStrings::with(" "), rows_of(&x, inputs)?);
            text(move || join.run(&*backend, &words)?.into_dense())
        }
        "ngrams" => {
            let (pairs, words) = (NGrams::new(2..=2), rows_of(&x, inputs)?);
            rows(move || pairs.run(&*backend, &words))
        }
        "lowercase" => text(move || Lowercase::new().run(&*backend, &x)),
        "substring" => {
            let start = Substring::new(0, inputs.count("length")?);
            text(move || start.run(&*backend, &x))
        }
        "string_lengths" => {
            Call::fresh(move || Ok(StringLengths::new(TextUnit::Chars).run(&*backend, &x)?))
        }
        _ => Call::fresh(move || Ok(ParseNumbers::<f32>::new().run(&*backend, &x)?)),
    })
}
