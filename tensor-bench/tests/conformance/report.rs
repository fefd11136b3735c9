//! Runs a folder of cases and counts the verdicts.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::{fmt, panic, thread};

use serde_json::Value;
use tensor_ops::{Backend, Parallel, Sequential};

use crate::case;

/// Fixed, so that work is split on a machine with one core too.
const THREADS: usize = 4;

#[derive(Default)]
pub struct Report {
    pub passed: usize,
    pub failures: Vec<String>,
}

impl Report {
    pub fn of_folder(folder: &Path) -> Self {
        let parallel = Parallel::with_threads(THREADS).expect("threads can be started");
        Self::on_backends(folder, &[("Sequential", &Sequential), ("Parallel", &parallel)])
    }

    pub fn on_backends(folder: &Path, backends: &[(&str, &dyn Backend)]) -> Self {
        let mut report = Self::default();
        match case_files(folder) {
            Ok(files) => {
                for file in files {
                    if let Err(error) = report.add_file(&file, backends) {
                        report.failures.push(format!("{}: {error}", file.display()));
                    }
                }
            }
            Err(error) => report.failures.push(format!("{}: {error}", folder.display())),
        }
        if report.passed == 0 && report.failures.is_empty() {
            report.failures.push(format!("{}: no *.jsonl file holds a case", folder.display()));
        }
        report
    }

    fn add_file(&mut self, path: &Path, backends: &[(&str, &dyn Backend)]) -> io::Result<()> {
        let file = path.file_name().unwrap_or_default().display();
        for (number, line) in (1..).zip(BufReader::new(File::open(path)?).split(b'\n')) {
            let line = line?;
            if line.trim_ascii().is_empty() {
                continue;
            }
            match judge(&line, backends) {
                Ok(()) => self.passed += 1,
                Err(reason) => self.failures.push(format!("{file}:{number}: {reason}")),
            }
        }
        Ok(())
    }
}

fn case_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut files = paths.collect::<io::Result<Vec<_>>>()?;
    files.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    files.sort();
    Ok(files)
}

fn judge(line: &[u8], backends: &[(&str, &dyn Backend)]) -> Result<(), String> {
    let text = str::from_utf8(line).map_err(|error| format!("unreadable: {error}"))?;
    let case: Value = text.parse().map_err(|error| format!("unreadable: {error}"))?;
    let id = case["id"].as_str().ok_or("unreadable: the case has no id")?;
    let verdict = panic::catch_unwind(panic::AssertUnwindSafe(|| case::check(&case, backends)));
    describe_panic(verdict).map_err(|reason| format!("{id}: {reason}"))
}

fn describe_panic(verdict: thread::Result<Result<(), String>>) -> Result<(), String> {
    verdict.unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
        Err(format!("panicked: {}", message.unwrap_or("no message")))
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failures.iter().try_for_each(|failure| writeln!(f, "FAILED {failure}"))?;
        writeln!(f, "{} passed, {} failed", self.passed, self.failures.len())
    }
}
