//! Tests as every rank runs them. `tensor-mpi` runs the same ones on processes.
//!
//! Each rank draws the whole table and all ranks' batches, so it knows what one process would get.

pub mod checkpoints;
pub mod data;
pub mod reading;
pub mod refusals;
pub mod traffic;
pub mod training;
pub mod writing;

/// A test for each job, which hands it to `$run`.
macro_rules! test_each_job {
    ($run:ident) => {
        jobs::test_each_job! { $run:
            reading::lookups_give_the_bits_of_one_process,
            reading::bags_give_the_bits_of_one_process,
            reading::search_gives_the_hits_of_one_process,
            writing::scatters_apply_the_batches_in_rank_order,
            writing::all_reduce_combines_in_rank_order,
            training::gradients_are_those_of_one_process,
            training::steps_apply_the_gradients_in_rank_order,
            training::many_tables_give_the_bits_of_one_process,
            training::a_step_that_one_rank_refuses_changes_nothing,
            refusals::bad_input_on_one_rank_fails_on_all_and_writes_nothing,
            refusals::different_calls_fail_on_all_ranks_and_name_both,
            refusals::shards_that_make_no_table_are_refused,
            traffic::the_bytes_sent_follow_the_formula,
            traffic::many_tables_take_no_more_rounds_than_two,
        }
    };
    ($run:ident: $($module:ident::$job:ident,)*) => {$(
        #[test]
        fn $job() {
            $run(jobs::$module::$job);
        }
    )*};
}

pub(crate) use test_each_job;
