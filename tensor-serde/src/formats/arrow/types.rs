//! Looking inside Arrow's types.

use arrow_schema::DataType;

/// The types of the arrays that lie inside an array of this type.
pub fn children(outer: &DataType) -> Vec<&DataType> {
    use DataType::*;
    match outer {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            vec![item.data_type()]
        }
        FixedSizeList(item, _) | Map(item, _) => vec![item.data_type()],
        Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.data_type()).collect(),
        RunEndEncoded(ends, values) => vec![ends.data_type(), values.data_type()],
        _ => Vec::new(),
    }
}

/// Whether there are numbers in it, in a form that is read or not.
pub fn has_numbers(outer: &DataType) -> bool {
    match outer {
        DataType::Dictionary(_, values) => has_numbers(values),
        DataType::RunEndEncoded(_, values) => has_numbers(values.data_type()),
        DataType::Boolean => true,
        _ => outer.is_numeric() || children(outer).into_iter().any(has_numbers),
    }
}

/// Whether there are lists of numbers in it.
pub fn lists_numbers(outer: &DataType) -> bool {
    use DataType::*;
    match outer {
        List(_) | LargeList(_) | ListView(_) | LargeListView(_) | FixedSizeList(..) => {
            has_numbers(outer)
        }
        Dictionary(_, values) => lists_numbers(values),
        _ => children(outer).into_iter().any(lists_numbers),
    }
}
