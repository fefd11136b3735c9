//! Each node against its direct form, with its inferred shape against the real one.

use std::fmt::Debug;

use tensor_ops::graph::kind::Kind;
use tensor_ops::graph::{Dims, Feed, FilterNodes, Graph, Node, RaggedNode};
use tensor_ops::{self as ops, *};

use super::session;

/// Also checks the inferred shape, by handing the real value to a constant.
#[track_caller]
fn check<T: Element, K: Kind<T>>(graph: &Graph, node: Node<T, K>, expected: Result<K::Output>)
where
    K::Output: PartialEq + Debug + graph::Constant<T>,
{
    let expected = expected.unwrap();
    assert_eq!(session(graph.clone()).run(&node, Feed::new()).unwrap(), expected);
    let real = Graph::new().constant(expected).dims().clone();
    let (inferred, axes) = (node.dims().axes().unwrap(), real.axes().unwrap());
    let agrees =
        inferred.iter().zip(axes).all(|(inferred, real)| inferred.is_none() || inferred == real);
    assert!(agrees && inferred.len() == axes.len(), "{node:?} is {real}");
    assert_eq!(node.dims().ragged_rank(), real.ragged_rank());
}

fn matrix() -> Tensor<f32> {
    tensor![[0.5, -2.0, 3.0], [4.0, 0.0, -1.5], [1.0, 1.0, 2.5], [-3.0, 2.0, 0.25]]
}

fn nested() -> RaggedTensor<f32> {
    let values = Tensor::from_fn([5, 2], |n| n as f32).unwrap();
    RaggedTensor::from_nested_row_splits(values, [vec![0, 2, 2, 3], vec![0, 1, 3, 5]]).unwrap()
}

#[test]
fn nodes_for_models_equal_their_direct_forms() -> Result<()> {
    let (g, x, deep, on) = (&Graph::new(), &matrix(), &nested(), &Sequential);
    let rows = &RaggedTensor::from_row_lengths(matrix(), [3, 0, 1])?;
    let (n, r, d, ids) = (g.constant(x), g.constant(rows), g.constant(deep), [2, 0, 2, 2]);
    check(g, n.relu(), relu(x));
    check(g, r.sigmoid(), ops::ragged::sigmoid(rows));
    check(g, n.less(1.0).select(&n, [7.0, 8.0, 9.0]), select(less(x, 1.0)?, x, [7.0, 8.0, 9.0]));
    check(
        g,
        g.constant([true, false, true]).select(0.0, &r),
        ops::ragged::select([true, false, true], 0.0, rows),
    );
    check(g, r.zip_map(2.0, f32::powf), ops::ragged::zip_map(rows, 2.0, f32::powf));
    check(g, n.less(1.0).any(0), reduce_any(less(x, 1.0)?, 0));
    check(
        g,
        r.less(1.0).all(1),
        ops::ragged::reduce_all(ops::ragged::less(rows, 1.0)?, 1)?.into_dense(),
    );
    check(g, n.logsumexp(1), logsumexp(x, 1));
    check(g, n.cumsum(0), cumulative_sum(x, 0));
    check(g, n.segment_softmax(ids, 3), segment_softmax(x, ids, 3));
    check(g, n.scatter_argmax(ids, 5), scatter_argmax(ids, x, 5));
    check(g, n.scatter_argmin(ids, r.nrows()), scatter_argmin(ids, x, 3));
    let lists = ragged![[2, 0], [], [1]];
    let l = g.constant(&lists);
    let (bag, heads) = (EmbeddingBag::new(Combiner::Sum), x.slice_rows(..3)?);
    check(g, bag.node_heads(&n, &l, &g.constant(&heads)), bag.run_heads(on, x, &lists, &heads));
    check(g, Gather::along(0).node_ragged(&n, &l), ops::gather_ragged(x, &lists, 0));
    check(g, Gather::along(0).node_ragged(&d, &l), ops::gather_ragged(deep, &lists, 0));
    check(
        g,
        Gather::along(2).node_ragged(&r, &g.constant([1, 1])),
        ops::gather_ragged(rows, [1, 1], 2),
    );
    let within = Gather::along(1).batch_dims(1);
    check(
        g,
        within.node_ragged(&n.slice(s![..3]), &l),
        within.run_ragged(on, x.slice_rows(..3)?, &lists),
    );
    #[cfg(feature = "matmul")]
    {
        let weights = Tensor::from_fn([3, 3, 2], |n| n as f32)?;
        check(g, r.grouped_matmul(&weights), grouped_matmul(rows, &weights));
        check(g, d.matmul([1.0, 2.0]), ops::matmul_ragged(deep, [1.0, 2.0]));
        check(g, r.max_sim(&r), max_sim(rows, rows));
        check(
            g,
            MaxSim::new().node_among(&r, &r, &l),
            MaxSim::new().run_among(on, rows, rows, &lists),
        );
        check(g, MaxSimSearch::new(2).node(&r, &r).ids, Ok(max_sim_search(rows, rows, 2)?.ids));
    }
    Ok(())
}

#[test]
fn sampling_and_batching_nodes_equal_their_direct_forms() -> Result<()> {
    let (g, x, deep, on) = (&Graph::new(), &matrix(), &nested(), &Sequential);
    let (rows, weights) = (&ragged![[2, 0], [], [1]], &relu(x)?);
    let (n, r, d) = (g.constant(x), g.constant(rows), g.constant(deep));
    check(g, n.top_p(0.9).probabilities, Ok(top_p(x, 0.9)?.probabilities));
    check(g, TopP::new(0.9).node_sample(&n, 3), TopP::new(0.9).sample(on, x, 3));
    check(g, n.relu().multinomial(5, 3), multinomial(weights, 5, 3));
    check(g, n.relu().multinomial_distinct(2, 3), multinomial_distinct(weights, 2, 3));
    check(g, n.sample_within(2, 3).values, Ok(sample_within(x, 2, 3)?.values));
    check(g, d.sample_within(1, 3).indices, Ok(sample_within(deep, 1, 3)?.indices));
    let sampler = NegativeSampler::new(on, [1, 2, 3])?;
    check(g, sampler.node_excluding(&r, 4, 3), sampler.run_excluding(on, rows, 4, 3));
    check(g, BatchByLength::new(2).node(&r.row_lengths()), batch_by_length(rows.row_lengths(), 2));
    check(g, SlidingWindows::new(2).node(&n), sliding_windows(x, 2, 1));
    check(g, SlidingWindows::new(2).node(&r), ragged::sliding_windows(rows, 2, 1));
    let packed = PackSequences::new(3).node(&r);
    check(g, packed.values.clone(), Ok(pack_sequences(rows, 3)?.values));
    assert_eq!(session(g.clone()).run(&packed, Feed::new())?, pack_sequences(rows, 3)?);
    Ok(())
}

#[test]
fn dense_nodes_equal_their_direct_forms() -> Result<()> {
    let (g, x) = (&Graph::new(), &matrix());
    let n = g.constant(x);
    check(g, n.minimum(1.0), minimum(x, 1.0));
    check(g, n.equal(1.0), equal(x, 1.0));
    check(g, n.not_equal(1.0), not_equal(x, 1.0));
    check(g, n.less(1.0), less(x, 1.0));
    check(g, n.less_equal(1.0), less_equal(x, 1.0));
    check(g, n.greater_equal(1.0), greater_equal(x, 1.0));
    check(g, n.cast::<i64>(), x.cast());
    check(g, n.log_softmax(0), log_softmax(x, 0));
    check(g, n.l2_normalize(1), l2_normalize(x, 1));
    check(g, n.prod(0), prod(x, 0));
    check(g, n.min(1), min(x, 1));
    let keep = ReduceMax::along(0).keepdims(true);
    check(g, keep.node(&n), keep.run(&Sequential, x));
    check(g, n.argmax(0), argmax(x, 0));
    check(g, n.argmin(1), argmin(x, 1));
    check(g, n.sort(0), sort(x, 0));
    check(g, n.slice(s![..1]).squeeze(0), Ok(tensor![0.5, -2.0, 3.0]));
    check(g, g.range(1.0f32, 0.0, -0.25), Tensor::arange(1.0, 0.0, -0.25));
    let smallest = TopK::new(2).axis(0).order(Order::Smallest);
    let (nodes, direct) = (smallest.node(&n), smallest.run(&Sequential, x)?);
    assert_eq!(session(g.clone()).run(&nodes, Feed::new())?, direct);
    Ok(())
}

#[test]
fn gather_and_scatter_nodes_equal_their_direct_forms() {
    let (g, x, at) = (&Graph::new(), &matrix(), &tensor![[2i64], [0], [2], [1]]);
    let (n, mask) = (g.constant(x), [true, false, true]);
    let batched = Gather::along(1).batch_dims(1);
    check(g, batched.node(&n, at), batched.run(&Sequential, x, at));
    check(g, n.gather_nd(at), gather_nd(x, at));
    let batched = GatherNd::new().batch_dims(1);
    check(g, batched.node(&n, at), batched.run(&Sequential, x, at));
    let columns = BooleanMask::along(1);
    check(g, columns.node(&n, mask), columns.run(&Sequential, x, mask));
    check(g, n.nonzero(), nonzero(x));
    check(g, n.scatter(at, 9.0, 1), Scatter::along(1).run_copy(&Sequential, x, at, 9.0));
    check(g, n.scatter_rows([3i64], 9.0), ScatterRows::new().run_copy(&Sequential, x, [3i64], 9.0));
    check(g, g.scatter_nd(at, &n, [5, 3]), scatter_nd(at, x, [5, 3]));
    let most = ScatterNd::new().reduce(Reduce::Max);
    check(g, most.node(&n, at, &n), most.run_copy(&Sequential, x, at, x));
}

#[test]
fn ragged_nodes_equal_their_direct_forms() -> Result<()> {
    let (g, x) = (&Graph::new(), &ragged![[3.0f32, 1.0], [2.0], [4.0, 6.0, 5.0]]);
    let (n, per_row) = (g.constant(x), tensor![[1.0], [2.0], [3.0]]);
    check(g, &n * &n, ops::ragged::multiply(x, x));
    check(g, g.constant(&per_row) - &n, ops::ragged::subtract(&per_row, x));
    check(g, n.softmax(1), ops::ragged::softmax(x, 1));
    check(g, n.map(|x| -x).cast::<i64>(), Ok(ragged![[-3, -1], [-2], [-4, -6, -5]]));
    let backwards = Cumsum::along(1).reverse(true);
    check(g, backwards.node(&n), backwards.run_ragged(&Sequential, x));
    check(g, n.top_k(2).indices, Ok(ops::ragged::top_k(x, 2)?.indices));
    check(g, n.sort(-1), ops::ragged::sort(x, -1));
    check(g, n.argmax(-1), Ok(tensor![0, 0, 1]));
    check(g, n.gather_rows(tensor![[2i64], [0]]), x.gather_rows([[2i64], [0]]));
    check(g, n.gather_within(&n.argsort(-1)), ops::ragged::sort(x, -1));
    check(g, n.boolean_mask(&n.greater(2.5)), Ok(ragged![[3.0], [], [4.0, 6.0, 5.0]]));
    check(g, n.mask_rows([false, true, false]), Ok(ragged![[2.0]]));
    Ok(())
}

#[test]
fn a_ragged_reduction_is_inferred_to_leave_what_it_does() -> Result<()> {
    let g = &Graph::new();
    for x in [nested(), ragged![[1.0, 2.0], [], [3.0]]] {
        for (axis, keepdims) in
            (0..x.rank() as isize).flat_map(|axis| [(axis, false), (axis, true)])
        {
            let (sum, n) = (ReduceSum::along(axis).keepdims(keepdims), g.constant(&x));
            match sum.run_ragged(&Sequential, &x)? {
                DenseOrRagged::Dense(dense) => check(g, sum.node(&n), Ok(dense)),
                ragged => check(g, sum.node_ragged(&n), ragged.into_ragged()),
            }
        }
    }
    Ok(())
}

#[test]
fn a_ragged_node_comes_apart_and_together() {
    let (g, x) = (&Graph::new(), &ragged![[1, 2], [], [3]]);
    let n = g.constant(x);
    let (values, same) = (n.flat_values(), || Ok(x.clone()));
    check(g, RaggedNode::from_row_splits(&values, n.row_splits()), same());
    check(g, RaggedNode::from_row_lengths(&values, n.row_lengths()), same());
    check(g, RaggedNode::from_value_rowids(&values, n.value_rowids(), n.nrows()), same());
    check(g, n.with_flat_values(&values * 2), Ok(ragged![[2, 4], [], [6]]));
    check(g, n.bounding_shape(), Ok(tensor![3, 2]));
    check(g, RaggedNode::from_padded(&n.to_padded(0), n.row_lengths()), same());
    check(g, RaggedNode::from_padded_by_value(&n.to_padded(-1), -1), same());
    let left = Pad::new(0).length(3).side(Side::Left);
    check(g, n.pad(&left), left.run(&Sequential, x));
    check(g, n.padding_mask(&left), left.run_mask(&Sequential, x));
    check(g, n.pad(&left).unpad_by_value(&Unpad::new().side(Side::Left), 0), same());
}

#[test]
fn lookups_read_plain_sharded_and_int8_tables() -> Result<()> {
    let (g, table, ids) = (&Graph::new(), &matrix(), &ragged![[3i64, 0], [], [1]]);
    let (sharded, int8) = (Sharded::split(table, 3, Partition::Div)?, Int8Table::quantize(table)?);
    let (half, weights) = (table.cast::<f16>()?, ragged![[0.5f32, 2.0], [], [3.0]]);
    let (lookup, bag) =
        (EmbeddingLookup::new().max_norm(2.0), EmbeddingBag::new(Combiner::SqrtN).skip_id(0));
    check(g, lookup.node(&g.constant(&sharded), ids), lookup.run(&Sequential, table, ids));
    check(g, g.constant(&int8).embedding_lookup([1i64, 3]), embedding_lookup(&int8, [1i64, 3]));
    check(
        g,
        lookup.node_as(&g.constant(&half), ids),
        lookup.run_as::<f32, _>(&Sequential, &half, ids),
    );
    check(g, bag.node(&g.constant(&int8), ids), bag.run(&Sequential, &int8, ids));
    check(g, bag.node_as(&g.constant(&half), ids), bag.run_as::<f32>(&Sequential, &half, ids));
    let weighted = EmbeddingBag::new(Combiner::SqrtN).skip_id(0).weights(&weights).run(
        &Sequential,
        table,
        ids,
    );
    check(
        g,
        bag.node_weighted(&g.constant(&sharded), &g.constant(ids), &g.constant(&weights)),
        weighted,
    );

    let deep = RaggedTensor::from_row_splits(ids.clone(), vec![0, 1, 3])?;
    let (n, deep_ids) = (g.constant(table), g.constant(&deep));
    check(g, bag.node_ragged(&n, &deep_ids), bag.run_ragged(&Sequential, table, &deep));
    let ones = g.constant([1.0f32; 3]);
    check(
        g,
        bag.node_weighted_ragged(&n, &deep_ids, &ones),
        bag.run_ragged(&Sequential, table, &deep),
    );
    Ok(())
}

#[test]
fn a_filtered_top_k_takes_its_filter_from_nodes() -> Result<()> {
    let (g, seen, allowed) = (&Graph::new(), ragged![[2u32], [], [0, 2], []], [true, false, true]);
    let nodes = FilterNodes::new().allow(&g.constant(allowed)).exclude(&g.constant(&seen));
    let best = TopK::new(2).node_filtered(&g.constant(matrix()), &nodes);
    let direct = TopK::new(2).run_filtered(
        &Sequential,
        matrix(),
        &Filter::new().exclude(&seen).allow(&allowed),
    )?;
    assert_eq!(session(g.clone()).run(&best, Feed::new())?, direct);
    Ok(())
}

#[cfg(feature = "matmul")]
#[test]
fn search_nodes_equal_their_direct_forms() -> Result<()> {
    let (g, table, lists) =
        (&Graph::new(), Sharded::split(matrix(), 2, Partition::Mod)?, ragged![[1i64, 2], [0]]);
    let (queries, cosine) =
        (&tensor![[1.0, 0.0, 1.0], [0.0, -1.0, 0.5]], Search::new(2).metric(Metric::Cosine));
    let (n, l) = (g.constant(&table), g.constant(&lists));
    let nodes = [
        n.search(queries, 3),
        cosine.node_filtered(&n, queries, &FilterNodes::new().exclude(&l)),
        cosine.node_among(&n, queries, &l),
    ];
    let direct = [
        search(&table, queries, 3)?,
        cosine.run_filtered(&Sequential, &table, queries, &Filter::new().exclude(&lists))?,
        cosine.run_among(&Sequential, &table, queries, &lists)?,
    ];
    assert_eq!(session(g.clone()).run(&nodes, Feed::new())?, direct);
    check(g, n.score(queries, &l), score(&table, queries, &lists));
    Ok(())
}

#[test]
fn every_level_of_a_nested_node_can_be_reached() -> Result<()> {
    let (g, x) = (&Graph::new(), ragged![[[1], [2, 3]], [], [[4]]]);
    let n = g.constant(&x);
    check(g, n.ragged_values(), x.values()?.into_ragged());
    check(g, n.row_starts(), Ok(tensor![0, 2, 2]));
    check(g, n.row_limits(), Ok(tensor![2, 2, 3]));
    let levels = n.nested_row_splits();
    assert_eq!(levels.len(), 2);
    for (node, splits) in levels.into_iter().zip(x.nested_row_splits()) {
        check(g, node, Ok(splits.clone()));
    }
    Ok(())
}

#[test]
fn filtered_selections_of_parts_merge_in_a_graph() {
    let g = &Graph::new();
    let (first, second) = (g.constant(ragged![[0u32]]), g.constant(ragged![[2i64]]));
    let filter = FilterNodes::new().exclude(&first).exclude(&second);
    let [a, b] = [tensor![[9, 3, 9, 1]], tensor![[9, 5, 9]]]
        .map(|part| TopK::new(2).node_filtered(&g.constant(part), &filter));
    let parts = [(&a.values, &a.indices, 0), (&b.values, &b.indices, 4)];
    check(g, g.merge_top_k(&parts, 2, Order::Largest).indices, Ok(ragged![[5, 1]]));
}

#[test]
fn ragged_nodes_join_and_reverse_along_every_axis() -> Result<()> {
    let g = &Graph::new();
    for x in [nested(), ragged![[1.0, 2.0], [], [3.0]]] {
        let (rank, y) = (x.rank() as isize, x.map_values(|x| -x)?);
        let (nodes, parts) = ([g.constant(&x), g.constant(&y)], [&x, &y]);
        for axis in -rank..rank {
            check(g, g.ragged_concat(&nodes, axis), RaggedTensor::concat(&parts, axis));
            check(g, nodes[0].reverse(axis), x.reverse(axis));
        }
        for axis in -rank - 1..=rank {
            check(g, g.ragged_stack(&nodes, axis), RaggedTensor::stack(&parts, axis));
        }
    }
    let uneven = [ragged![[1]], ragged![[], [2, 3]]];
    check(g, g.ragged_concat(&uneven, 0), RaggedTensor::concat(&uneven, 0));
    check(g, g.ragged_stack(&uneven, 0), RaggedTensor::stack(&uneven, 0));
    Ok(())
}

#[test]
fn a_ragged_slice_is_inferred_to_leave_what_it_does() -> Result<()> {
    let (g, x) = (&Graph::new(), nested());
    let n = g.constant(&x);
    let keys: [&[Selector]; 9] = [
        &[],
        &s![1..],
        &s![..;-2, ..1, -1..],
        &s![.., .., .., 1],
        &s![0],
        &s![-1, .., 1.., ..1],
        &s![0, 1],
        &s![0, 1, -1],
        &s![2, 0, 1, 0],
    ];
    for key in keys {
        match x.slice(key)? {
            DenseOrRagged::Dense(dense) => check(g, n.slice_dense(key), Ok(dense)),
            ragged => check(g, n.slice(key), ragged.into_ragged()),
        }
    }
    Ok(())
}

#[test]
fn ragged_tiles_and_ranges_equal_their_direct_forms() {
    let (g, x) = (&Graph::new(), nested());
    let n = g.constant(&x);
    for multiples in [[1, 1, 1, 1], [2, 1, 3, 2], [1, 0, 2, 1], [0, 2, 1, 0]] {
        check(g, n.tile(multiples), x.tile(multiples));
    }
    check(g, g.ragged_range(0, n.row_lengths(), 1), RaggedTensor::range(0i64, [2, 0, 1], 1));
    check(g, g.ragged_range(1.0, 0.0, -0.5), RaggedTensor::range(1.0, 0.0, -0.5));
}

#[test]
fn a_fed_ragged_node_of_unknown_rank_is_rearranged() -> Result<()> {
    let (g, x) = (Graph::new(), ragged![[1, 2], [], [3]]);
    let n = g.ragged_placeholder::<i32>("x", Dims::unknown());
    let multiples = g.placeholder::<u32>("multiples", Dims::unknown());
    let cases = [
        (g.ragged_concat([&n, &n], -1), RaggedTensor::concat(&[&x, &x], -1)?),
        (g.ragged_stack([&n, &n], 1), RaggedTensor::stack(&[&x, &x], 1)?),
        (g.ragged_stack([&n, &n], -1), RaggedTensor::stack(&[&x, &x], -1)?),
        (n.slice(s![1.., ..1]), x.slice(s![1.., ..1])?.into_ragged()?),
        (n.tile(&multiples), x.tile([2, 3])?),
        (n.reverse(-1), x.reverse(-1)?),
    ];
    let (session, feed) = (session(g), Feed::new().with(&n, &x).with(&multiples, [2, 3]));
    for (node, expected) in cases {
        assert_eq!(node.dims().ragged_rank(), expected.ragged_rank(), "{node:?}");
        assert_eq!(session.run(&node, &feed)?, expected, "{node:?}");
    }
    Ok(())
}
