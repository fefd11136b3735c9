//! The four ways to read a ragged tensor, and some ways to rearrange one.

use tensor_ragged::{Pad, RaggedTensor, Result, Sequential, Side, ragged, s};

fn main() -> Result<()> {
    let rt = ragged![[1, 2], [3, 4, 5], [6], [], [7]];
    println!("rt = {rt}");

    println!("\n1. As nested Vecs\n   {:?}", rt.to_vecs());

    println!("\n2. As one array a row");
    for row in rt.dense_rows()? {
        println!("   {row} of shape {:?}", row.shape());
    }

    println!("\n3. By its components");
    println!("   values        {}", rt.values()?);
    println!("   row_splits    {:?}", rt.row_splits());
    println!("   row_lengths   {:?}", rt.row_lengths());
    println!("   value_rowids  {}", rt.value_rowids()?);

    println!("\n4. By indexing");
    println!("   rt[1]         {:?}", &rt[1]);
    println!("   rt[1, 2]      {}", rt[[1, 2]]);
    println!("   rt[::2, -1:]  {}", rt.slice(s![..;2, -1..])?);
    if let Err(error) = rt.slice(s![.., 2]) {
        println!("   rt[:, 2]      {error}");
    }

    println!("\nRows 4 and 0: {}", rt.gather_rows([4, 0])?);
    println!("Odd values:   {}", rt.boolean_mask(rt.map_values(|x| x % 2 == 1)?)?);
    println!("Mirrored:     {}", RaggedTensor::concat(&[&rt, &rt.reverse(1)?], 1)?);
    let pad = Pad::new(0).length(2).side(Side::Left);
    println!("Cut or left-padded to 2:\n{}", pad.run(&Sequential, &rt)?);
    Ok(())
}
