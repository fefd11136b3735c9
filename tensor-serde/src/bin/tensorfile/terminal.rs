//! Text for the person at the terminal.

use std::fmt::Display;

/// `text` with its control characters escaped, since much of it comes from files.
pub fn escaped(text: impl Display) -> String {
    let shown = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    text.to_string().chars().map(shown).collect()
}

/// Names the flag where the library speaks of an option.
pub fn in_command_terms(error: impl Display) -> String {
    const FLAGS: [(&str, &str); 13] = [
        ("pick one by name", "pick one with --name"),
        (
            ", and nulls are not being skipped or filled",
            "; --nulls skip leaves nulls out, and --fill replaces them",
        ),
        (", and overwriting is switched off", "; --force replaces it"),
        ("convert it to f32", "convert it with --dtype f32"),
        ("name the columns to read", "pick the columns with --name"),
        ("the option `dtype`", "--dtype"),
        ("the option `text`", "--text"),
        ("`Open::header(true)`", "--header"),
        ("`Open::header(false)`", "--no-header"),
        ("`Open::skip_lines`", "--skip-lines"),
        ("`Open::quotes(false)`", "--no-quotes"),
        ("`Open::decimal_comma(true)`", "--decimal-comma"),
        ("`Open::decimal_comma(false)`", "--decimal-point"),
    ];
    FLAGS.iter().fold(escaped(error), |message, (option, flag)| message.replace(option, flag))
}

/// Arrow's and Parquet's decoders panic on some damaged files. The library makes that an error, and
/// this keeps the panic's own report from being printed beside it.
pub fn quieten_decoders() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !["arrow-", "parquet-", "bytes-", "flatbuffers-"]
            .iter()
            .any(|decoder| file.contains(decoder))
        {
            report(panic);
        }
    }));
}
