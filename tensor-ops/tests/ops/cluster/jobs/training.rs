//! Gradients, steps, and many tables at once.

use tensor_ops::cluster::{Communicator, Distributed, DistributedBags, DistributedSteps};
use tensor_ops::*;

use super::data::*;
use super::reading::straying;
use super::refusals::{assert_blames, assert_says};

pub fn gradients_are_those_of_one_process(world: &dyn Communicator) -> Result<()> {
    for (turn, (rows, partition)) in LAYOUTS.into_iter().enumerate() {
        let whole = floats(turn, &[rows, 5]);
        let table = spread(world, &whole, partition)?;
        let own = straying(&bags(turn, world.rank(), rows), rows)?;
        let (count, upstream) = (own.as_slice().len(), floats(9, &[own.nrows(), 5]));
        let weights = floats(8, &[count]);
        let bag =
            |combiner| EmbeddingBag::new(combiner).skip_id(-1).out_of_range(OutOfRange::Row(0));
        let weighted = bag(Combiner::SqrtN).weights(&weights);
        let found = weighted.weights_gradient_distributed(CPU, &table, &own, &upstream)?;
        assert_eq!(found, weighted.weights_gradient(CPU, &whole, &own, &upstream)?);
        for bag in
            [bag(Combiner::Sum), bag(Combiner::Max), bag(Combiner::Mean).max_norm(3.0), weighted]
        {
            let found = bag.gradient_distributed(CPU, &table, &own, &upstream)?;
            assert_eq!(found, bag.gradient(CPU, &whole, &own, &upstream)?);
        }

        let (plain, upstream) =
            (EmbeddingLookup::new().out_of_range(OutOfRange::Skip), floats(7, &[count, 5]));
        for lookup in [plain.clone().max_norm(3.0), plain] {
            let found = lookup.gradient_distributed(CPU, &table, &own, &upstream)?;
            assert_eq!(found, lookup.gradient(CPU, &whole, &own, &upstream)?);
        }
    }
    Ok(())
}

pub fn optimizer<T: Float<Wide = f32>>(kind: usize, table: &Tensor<T>) -> Result<Optimizer> {
    match kind {
        0 => Sgd::new(0.01).state_for(table),
        1 => Adagrad::new(0.1).state_for(table),
        2 => RowwiseAdagrad::new(0.1).state_for(table),
        _ => Adam::new(0.1).state_for(table),
    }
}

/// A rank's `gradients` of a `table` as it sends them, with each id once.
fn summed<T: Float<Wide = f32>, const N: usize>(
    table: &Tensor<T>,
    gradients: [&SparseRows; N],
) -> Result<SparseRows> {
    let all = SparseRows::concat(gradients)?;
    EmbeddingLookup::new().gradient(CPU, table, all.ids(), all.rows())
}

/// Takes the step of some `turn` on a distributed table and on the whole one, each with its optimizer.
fn step_both<T: Float<Wide = f32>>(
    world: &dyn Communicator,
    turn: usize,
    (table, optimizer): (&mut Distributed<'_, Tensor<T>>, &mut Optimizer),
    (whole, reference): (&mut Tensor<T>, &mut Optimizer),
) -> Result<()> {
    let (rows, width, mut gradients) = (whole.shape()[0], whole.shape()[1], Vec::new());
    // The later turns need the table's rows.
    let (bag, lookup) = match turn {
        0..3 => (EmbeddingBag::new(Combiner::Mean).skip_id(7), EmbeddingLookup::new()),
        _ => (EmbeddingBag::new(Combiner::Max), EmbeddingLookup::new().max_norm(3.0)),
    };
    for rank in 0..world.size() {
        let (own, is_own) = (bags(turn, rank, rows), rank == world.rank());
        let by_bag = floats(rank, &[own.nrows(), width]);
        let by_id = floats(rank, &[own.as_slice().len(), width]);
        let unsummed = SparseRows::new(own.flat_values().clone(), by_id.clone())?;
        gradients.push(match turn % 3 {
            0 => bag.gradient(CPU, &*whole, &own, &by_bag)?,
            1 => lookup.gradient(CPU, &*whole, &own, &by_id)?,
            _ => summed(whole, [&unsummed])?,
        });
        match turn % 3 {
            _ if !is_own => {}
            0 => optimizer.step_bags_distributed(CPU, table, &bag, &own, &by_bag)?,
            1 => optimizer.step_lookup_distributed(CPU, table, &lookup, &own, &by_id)?,
            _ => optimizer.step_distributed(CPU, table, &unsummed)?,
        }
    }
    reference.step(CPU, whole, &SparseRows::concat(&gradients)?)
}

pub fn steps_apply_the_gradients_in_rank_order(world: &dyn Communicator) -> Result<()> {
    check_steps::<f32>(world)?;
    let mut doubles = spread(world, &Tensor::<f64>::zeros([4])?, Partition::Mod)?;
    let mut sgd = Sgd::new(1.0).state_for(doubles.shard())?;
    sgd.step_lookup_distributed(
        CPU,
        &mut doubles,
        &EmbeddingLookup::new(),
        [3, 0, 3],
        [1e-300, 2.0, 0.0],
    )?;
    let ranks = world.size() as f64;
    assert_holds(world, &doubles, &tensor![-2.0 * ranks, 0.0, 0.0, -1e-300 * ranks]);
    // These are rounded at random, by their global ids.
    check_steps::<bf16>(world)
}

fn check_steps<T: Float<Wide = f32>>(world: &dyn Communicator) -> Result<()> {
    for (rows, partition) in LAYOUTS {
        for kind in 0..4 {
            let mut whole = floats(kind, &[rows, 5]).cast::<T>()?;
            let mut table = spread(world, &whole, partition)?;
            let (mut own, mut reference) =
                (optimizer(kind, table.shard())?, optimizer(kind, &whole)?);
            for turn in 0..5 {
                step_both(world, turn, (&mut table, &mut own), (&mut whole, &mut reference))?;
            }
            assert_holds(world, &table, &whole);
            assert_same(
                &own.state().to_tensor()?,
                &shard_of(world, &reference.state().to_tensor()?, partition),
            );
        }
    }
    Ok(())
}

pub fn many_tables_give_the_bits_of_one_process(world: &dyn Communicator) -> Result<()> {
    let (mut all_users, mut all_items) = (floats(1, &[2, 3]), floats(2, &[101, 4]).cast::<f16>()?);
    let (mut users, mut items) =
        (spread(world, &all_users, Partition::Div)?, spread(world, &all_items, Partition::Mod)?);
    let tags = floats(3, &[101, 6]);
    let own_tags = Int4Table::quantize(shard_of(world, &tags, Partition::Mod))?;
    let (tags, all_tags) =
        (Distributed::from_shard(world, own_tags, Partition::Mod)?, Int4Table::quantize(tags)?);
    let (mut for_users, mut for_items) =
        (optimizer(3, users.shard())?, optimizer(1, items.shard())?);
    let mut references = (optimizer(3, &all_users)?, optimizer(1, &all_items)?);
    let (mean, peak) =
        (EmbeddingBag::new(Combiner::Mean).skip_id(7), EmbeddingBag::new(Combiner::Max));

    for turn in 0..3 {
        let (mut of_users, mut of_items, mut own) = (Vec::new(), Vec::new(), Vec::new());
        for rank in 0..world.size() {
            let seen = bags(turn, rank, 101);
            let (who, upstream) = (ids(rank, seen.nrows(), 2), floats(rank, &[seen.nrows(), 17]));
            let local =
                EmbeddingBags::new().part(&mean, &all_users, &who).part(&peak, &all_items, &seen);
            let local = local.part(&mean, &all_tags, &seen).part(&mean, &all_items, &seen);
            let gradients = local.gradients(CPU, &upstream)?;
            if rank == world.rank() {
                let bags = DistributedBags::new(world)
                    .part(&mean, &users, &who)
                    .part(&peak, &items, &seen);
                let bags = bags.part(&mean, &tags, &seen).part(&mean, &items, &seen);
                let mut out = Tensor::zeros([seen.nrows(), 17])?;
                bags.run_into(CPU, &mut out)?;
                assert_same(&out, &local.run(CPU)?);
                assert_same(&bags.run(CPU)?, &out);
                own = bags.gradients(CPU, &upstream)?;
                assert_eq!(own, gradients);
            }
            of_users.push(gradients[0].clone());
            of_items.push(summed(&all_items, [&gradients[1], &gradients[3]])?);
        }
        DistributedSteps::new(world)
            .part(&mut users, &own[0], &mut for_users)
            .part(&mut items, &SparseRows::concat([&own[1], &own[3]])?, &mut for_items)
            .run(CPU)?;
        references.0.step(CPU, &mut all_users, &SparseRows::concat(&of_users)?)?;
        references.1.step(CPU, &mut all_items, &SparseRows::concat(&of_items)?)?;
        assert_holds(world, &users, &all_users);
        assert_holds(world, &items, &all_items);
    }

    let id = [if world.rank() == world.size() - 1 { 101 } else { 0 }];
    let result =
        DistributedBags::new(world).part(&mean, &users, [0]).part(&mean, &tags, id).run(CPU);
    let local =
        EmbeddingBags::new().part(&mean, &all_users, [0]).part(&mean, &all_tags, [101]).run(CPU);
    assert_blames(world, world.size() - 1, result, local);
    Ok(())
}

pub fn a_step_that_one_rank_refuses_changes_nothing(world: &dyn Communicator) -> Result<()> {
    let (whole, mut copy, last) = (floats(1, &[12, 1]), floats(1, &[12, 1]), world.size() - 1);
    let (mut first, mut second) =
        (spread(world, &whole, Partition::Mod)?, spread(world, &whole, Partition::Mod)?);
    let (mut for_first, mut for_second) =
        (optimizer(1, first.shard())?, optimizer(1, second.shard())?);
    let (good, is_odd) =
        (SparseRows::new(tensor![0, 1, 2, 3], floats(2, &[4, 1]))?, world.rank() == last);
    for bad in [
        SparseRows::new(tensor![0, 12], tensor![[1.0], [1.0]])?,
        SparseRows::new(tensor![0, 4], tensor![[1.0], [f32::NAN]])?,
        SparseRows::new(tensor![0], tensor![[1.0, 1.0]])?,
    ] {
        let own = if is_odd { &bad } else { &good };
        let local = optimizer(1, &copy)?.step(CPU, &mut copy, &bad);
        assert_blames(world, last, for_first.step_distributed(CPU, &mut first, own), local);
        let steps = DistributedSteps::new(world).part(&mut first, &good, &mut for_first);
        let error = steps.part(&mut second, own, &mut for_second).run(CPU).unwrap_err();
        assert!(error.to_string().contains("part 1: embedding_steps"), "{error}");
    }
    if last > 0 {
        // Only the owner sees that these add up to too much.
        let huge = SparseRows::new(tensor![0, 11], tensor![[1.0], [f32::MAX]])?;
        let result = for_first.step_distributed(CPU, &mut first, &huge);
        assert_says(result, ErrorKind::InvalidArgument, &["the gradient of row 11 is inf"]);

        for_first.set_learning_rate(if is_odd { 0.25 } else { 0.5 })?;
        let result = for_first.step_distributed(CPU, &mut first, &good);
        assert_says(result, ErrorKind::InvalidArgument, &["Adagrad at 0.5", "Adagrad at 0.25"]);
    }
    for (table, optimizer) in [(first, for_first), (second, for_second)] {
        assert_holds(world, &table, &whole);
        assert_eq!(optimizer.steps(), 0);
        assert!(optimizer.state().to_tensor()?.iter().all(|&sum| sum == 0.0));
    }
    Ok(())
}
