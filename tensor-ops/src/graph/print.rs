//! A graph as a table, and as Graphviz DOT.

use std::fmt::{self, Write};

use super::definition::{Definition, Role};

pub(super) fn table(nodes: &[Definition], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let name = |node: usize| one_line(&nodes[node].signature.name);
    let mut rows = vec![["name", "operation", "type", "shape", "inputs"].map(String::from)];
    rows.extend(nodes.iter().map(|node| {
        let signature = &node.signature;
        let sources = updated(node).into_iter().chain(node.inputs.iter().copied());
        let inputs = Vec::from_iter(sources.map(name)).join(", ");
        let (type_name, dims) = (signature.type_name(), signature.dims.to_string());
        [name(signature.index), signature.operation.into(), type_name, dims, inputs]
    }));
    let widths: [usize; 5] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    for row in &rows {
        let padded = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(width + 2 - cell.chars().count())
        };
        writeln!(f, "{}", String::from_iter(row.iter().zip(widths).map(padded)).trim_end())?;
    }
    Ok(())
}

/// Nodes are identified by their position, so names appear only inside quoted labels.
pub(super) struct Dot<'n>(pub(super) &'n [Definition]);

impl fmt::Display for Dot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "digraph {{")?;
        for (at, node) in self.0.iter().enumerate() {
            let signature = &node.signature;
            let outline = match node.role {
                Role::Placeholder(_) => "ellipse",
                Role::Variable(_) => "cylinder",
                Role::Constant(_) => "note",
                Role::Computed(_) | Role::Update { .. } => "box",
            };
            write!(f, "  n{at} [shape={outline}, label=\"")?;
            one_line(&signature.name).chars().try_for_each(|letter| match letter {
                '"' | '\\' => write!(f, "\\{letter}"),
                '&' => f.write_str("&amp;"),
                _ => f.write_char(letter),
            })?;
            writeln!(
                f,
                "\\n{}: {} {}\"];",
                signature.operation,
                signature.type_name(),
                signature.dims
            )?;
            node.inputs.iter().try_for_each(|input| writeln!(f, "  n{input} -> n{at};"))?;
            if let Some(variable) = updated(node) {
                writeln!(f, "  n{at} -> n{variable} [style=dashed];")?;
            }
        }
        writeln!(f, "}}")
    }
}

/// `name` with its control characters spelled out.
fn one_line(name: &str) -> String {
    let spell = |letter: char| match letter.is_control() {
        true => letter.escape_default().to_string(),
        false => letter.to_string(),
    };
    name.chars().map(spell).collect()
}

/// The node of the variable that `node` updates.
fn updated(node: &Definition) -> Option<usize> {
    if let Role::Update { target, .. } = node.role { Some(target) } else { None }
}
