//! The standard library's methods on each string, with a growing buffer for each block of rows.

use std::ops::Range;

use rayon::prelude::*;

use super::keys::{form_of, list};
use crate::job::{Form, Job};
use crate::tasks::{blocks, for_rows, next, span};

/// Strings end to end.
#[derive(Clone, Copy)]
pub struct Strings<'a> {
    text: &'a str,
    pub splits: &'a [i64],
}

impl<'a> Strings<'a> {
    pub fn new(job: &'a Job, [bytes, splits]: [&str; 2]) -> Self {
        let text = str::from_utf8(job[bytes].bytes()).expect("the keys are text");
        Self { text, splits: job[splits].get() }
    }

    #[inline]
    pub fn bytes(self, n: usize) -> &'a [u8] {
        &self.text.as_bytes()[span(self.splits, n)]
    }

    #[inline]
    fn get(self, n: usize) -> &'a str {
        &self.text[span(self.splits, n)]
    }
}

/// The strings that a block of rows gives.
#[derive(Default)]
struct Written {
    text: String,
    ends: Vec<i64>,
    row_ends: Vec<i64>,
}

impl Written {
    #[inline]
    fn push(&mut self, string: &str) {
        self.text.push_str(string);
        self.ends.push(self.text.len() as i64);
    }

    #[inline]
    fn push_joined(&mut self, words: Strings<'_>, mut run: Range<usize>) {
        let last = run.next_back().map_or("", |n| words.get(n));
        for n in run {
            self.text.push_str(words.get(n));
            self.text.push(' ');
        }
        self.push(last);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Gives {
    AString,
    ARow,
}

/// The form whose `write(row, out)` gives the strings of each row.
fn strings<'a>(
    rows: usize,
    gives: Gives,
    write: impl Fn(usize, &mut Written) + Send + Sync + 'a,
) -> Form<'a> {
    let blocks = blocks(rows);
    let mut parts = Vec::from_iter(blocks.iter().map(|_| Written::default()));
    let mut outputs = vec![list("u8", 0), list("i64", 0)];
    outputs.extend((gives == Gives::ARow).then(|| list("i64", rows + 1)));
    form_of("str", outputs, move |outputs| {
        parts.par_iter_mut().zip(&blocks).for_each(|(part, rows)| {
            part.text.clear();
            part.ends.clear();
            part.row_ends.clear();
            for row in rows.clone() {
                write(row, part);
                part.row_ends.extend((gives == Gives::ARow).then_some(part.ends.len() as i64));
            }
        });
        let [bytes, ends, rows @ ..] = outputs else { unreachable!("they are listed above") };
        bytes.resize(&[parts.iter().map(|part| part.text.len()).sum()]);
        ends.resize(&[parts.iter().map(|part| part.ends.len()).sum::<usize>() + 1]);
        let (mut bytes, mut ends) = (bytes.bytes_mut(), &mut ends.get_mut::<i64>()[1..]);
        let mut rows = rows.first_mut().map_or(&mut [][..], |rows| &mut rows.get_mut::<i64>()[1..]);
        let mut before = [0; 2];
        let pieces = Vec::from_iter(parts.iter().map(|part| {
            let splits = [next(&mut ends, part.ends.len()), next(&mut rows, part.row_ends.len())];
            let piece = (part, next(&mut bytes, part.text.len()), splits, before);
            before = [before[0] + part.text.len() as i64, before[1] + part.ends.len() as i64];
            piece
        }));
        pieces.into_par_iter().for_each(|(part, bytes, splits, before)| {
            bytes.copy_from_slice(part.text.as_bytes());
            for ((out, own), before) in
                splits.into_iter().zip([&part.ends, &part.row_ends]).zip(before)
            {
                out.iter_mut().zip(own).for_each(|(out, end)| *out = before + end);
            }
        });
    })
}

pub fn form(job: &Job) -> Form<'_> {
    if job.operation == "format_numbers" {
        let x: &[i64] = job["x"].get();
        return strings(x.len(), Gives::AString, |n, out| {
            out.push(itoa::Buffer::new().format(x[n]))
        });
    }
    let x = Strings::new(job, ["keys", "key_splits"]);
    let count = x.splits.len() - 1;
    let rows: &[i64] = job.input("row_splits").map_or(&[0], |rows| rows.get());
    match &*job.operation {
        "split" if job.word("on") == "comma" => strings(count, Gives::ARow, move |n, out| {
            x.get(n).split(',').for_each(|word| out.push(word));
        }),
        "split" => strings(count, Gives::ARow, move |n, out| {
            x.get(n).split_ascii_whitespace().for_each(|word| out.push(word));
        }),
        "join" => {
            strings(rows.len() - 1, Gives::AString, move |n, out| out.push_joined(x, span(rows, n)))
        }
        "ngrams" => strings(rows.len() - 1, Gives::ARow, move |n, out| {
            span(rows, n).skip(1).for_each(|second| out.push_joined(x, second - 1..second + 1));
        }),
        "substring" => {
            let len = job.count("length");
            strings(count, Gives::AString, move |n, out| {
                let string = x.get(n);
                out.push(string.char_indices().nth(len).map_or(string, |(end, _)| &string[..end]));
            })
        }
        // All text is drawn in ASCII, which a user may know.
        "lowercase" => Form::new(
            "bytes",
            [list("u8", x.text.len()), job["key_splits"].copy()],
            move |[out, _]| {
                for_rows(out.bytes_mut(), 1, &|own, out| {
                    let bytes = &x.text.as_bytes()[own];
                    out.iter_mut()
                        .zip(bytes)
                        .for_each(|(out, byte)| *out = byte.to_ascii_lowercase());
                });
            },
        ),
        "string_lengths" => Form::new("chars", [list("i64", count)], move |[out]| {
            for_rows(out.get_mut::<i64>(), 1, &|rows, out| {
                let ends = &x.splits[rows.start..=rows.end];
                if x.text[ends[0] as usize..ends[rows.len()] as usize].is_ascii() {
                    out.iter_mut()
                        .zip(ends.windows(2))
                        .for_each(|(out, ends)| *out = ends[1] - ends[0]);
                } else {
                    out.iter_mut()
                        .zip(rows)
                        .for_each(|(out, n)| *out = x.get(n).chars().count() as i64);
                }
            });
        }),
        _ => Form::new("parse", [list("f32", count)], move |[out]| {
            for_rows(out.get_mut::<f32>(), 1, &|rows, out| {
                out.iter_mut()
                    .zip(rows)
                    .for_each(|(out, n)| *out = x.get(n).parse().expect("a number"));
            });
        }),
    }
}
