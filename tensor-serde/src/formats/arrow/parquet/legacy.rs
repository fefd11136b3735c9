//! Lists of lists as parquet-avro and other early writers describe them.
//!
//! There a repeated group is itself a list, which the `parquet` crate refuses. A required group
//! inside it says the same in today's form, and changes no level in any page.

use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};

/// `field` with all its lists in today's form.
pub fn modernized(field: &TypePtr) -> Result<TypePtr> {
    if field.is_primitive() {
        return Ok(field.clone());
    }
    let info = field.get_basic_info();
    let inside = field.get_fields().iter().map(modernized).collect::<Result<_>>()?;
    let group = Type::group_type_builder(field.name())
        .with_converted_type(info.converted_type())
        .with_logical_type(info.logical_type_ref().cloned())
        .with_fields(inside);
    let group = match info.has_repetition().then(|| info.repetition()) {
        Some(Repetition::REPEATED) if info.converted_type() == ConvertedType::LIST => {
            let element = group.with_repetition(Repetition::REQUIRED).build()?;
            let list = Type::group_type_builder("list").with_repetition(Repetition::REPEATED);
            list.with_fields(vec![Arc::new(element)])
        }
        Some(repetition) => group.with_repetition(repetition),
        None => group,
    };
    group.build().map(Arc::new)
}
