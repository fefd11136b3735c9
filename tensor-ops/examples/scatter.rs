//! A tour of scatter: single elements, reductions, whole rows, coordinates, and what an error does.

use tensor_ops::{
    Partition, Reduce, Result, Scatter, ScatterRows, Sequential, Sharded, Tensor, scatter,
    scatter_nd, tensor,
};

fn main() -> Result<()> {
    let source = Tensor::arange(1, 11, 1)?.reshape([2, 5])?;
    let zeros = Tensor::<i32>::zeros([3, 5])?;
    let down = Scatter::along(0).run_copy(&Sequential, &zeros, [[0, 1, 2, 0]], &source)?;
    println!("Along axis 0, the index picks each value's row:\n{down}\n");
    let across =
        Scatter::along(1).run_copy(&Sequential, &zeros, [[0, 1, 2], [0, 1, 4]], &source)?;
    println!("Along axis 1, it picks the column:\n{across}\n");

    let mut marks = Tensor::<f32>::zeros([2, 3, 4])?;
    scatter(&mut marks, tensor![[1, 1, 2], [0, 0, 2]].unsqueeze(1)?, 1.5, 1)?;
    println!("A scalar source, in place:\n{marks}\n");

    println!("[2, 6, 4] sent to cells [0, 0, 2] of [5, 5, 5], with and without the old values:");
    for reduce in
        [Reduce::Replace, Reduce::Add, Reduce::Multiply, Reduce::Mean, Reduce::Min, Reduce::Max]
    {
        let reduced = |include_self| {
            let options = Scatter::along(0).reduce(reduce).include_self(include_self);
            options.run_copy(&Sequential, [5, 5, 5], [0, 0, 2], [2, 6, 4])
        };
        println!("  {reduce:?}: {} and {}", reduced(true)?, reduced(false)?);
    }

    let mut table = Sharded::split(Tensor::<i32>::zeros([4, 2])?, 2, Partition::Mod)?;
    let add = ScatterRows::new().reduce(Reduce::Add);
    add.run_sharded(&Sequential, &mut table, [3, 0, 3], [[1, 2], [3, 4], [5, 6]])?;
    println!("\nRows added to a sharded table, by global id:\n{}\n", table.join()?);

    let sums = scatter_nd([[0, 1], [1, 2], [0, 1]], [1, 2, 3], [2, 3])?;
    println!("Coordinates into zeros, where duplicates add up:\n{sums}\n");

    let mut kept = tensor![1, 2, 3];
    if let Err(error) = scatter(&mut kept, [0, 3], 9, 0) {
        println!("{error}\nThe destination is still {kept}.");
    }
    Ok(())
}
