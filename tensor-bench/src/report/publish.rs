//! Putting the report in the documents, between `<!-- report: NAME -->` and `<!-- end -->`.

use std::fs;
use std::path::Path;

use super::Section;
use crate::error::{Context, Result};
use crate::folders::write;

const DOCUMENTS: [&str; 2] = ["README.md", "docs/performance.md"];
const CHART: &str = "docs/performance.svg";
const END: &str = "<!-- end -->";

/// Replaces the sections that there are results for, and leaves the others as they are.
pub(super) fn publish(checkout: &Path, sections: &[Section], chart: Option<&String>) -> Result<()> {
    for path in DOCUMENTS.map(|name| checkout.join(name)) {
        let mut text = fs::read_to_string(&path).context(path.display())?;
        for section in sections {
            let marker = format!("<!-- report: {} -->", section.name);
            let Some(start) = text.find(&marker).map(|at| at + marker.len()) else { continue };
            let len = text[start..].find(END).ok_or(format!("{marker} has no {END}"));
            let end = start + len.context(path.display())?;
            text.replace_range(start..end, &format!("\n\n{}\n\n", section.markdown));
        }
        write(&path, &text)?;
    }
    chart.map_or(Ok(()), |svg| write(&checkout.join(CHART), svg))
}
