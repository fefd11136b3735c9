//! The drawn workloads of one or more seeds, by family.

use super::Section;
use super::chart::{Bar, Chart};
use crate::drawn::results::{Group, LOSS, Record, Rivals, Timed, family_table, format_ratio};
use crate::error::Result;
use crate::peers::results::Setup;

/// Several seeds' results from one machine.
pub(super) struct Seeds {
    setup: Setup,
    workloads: Vec<Timed>,
}

impl Seeds {
    /// `None` if there are no records.
    pub(super) fn new(records: Vec<Record>) -> Result<Option<Self>> {
        let mut records = records.into_iter();
        let Some(Record { setup, mut workloads }) = records.next() else { return Ok(None) };
        for record in records {
            if (&record.setup.cpu, record.setup.threads) != (&setup.cpu, setup.threads) {
                return Err("the seeds were run on different processors or thread counts".into());
            }
            workloads.extend(record.workloads);
        }
        Ok(Some(Self { setup, workloads }))
    }

    fn by_seed(&self) -> impl Iterator<Item = &[Timed]> {
        self.workloads.chunk_by(|a, b| a.seed == b.seed)
    }

    pub(super) fn sections(&self) -> [Section; 3] {
        let seeds =
            self.by_seed().map(|seed| format!("Seed {} alone: {}.", seed[0].seed, means(seed)));
        let (table, seeds) = (family_table(&self.workloads), Vec::from_iter(seeds).join("\n"));
        let families = format!("{table}\n\n{seeds}\n{}", self.setup.describe());
        let mut each = Timed::table();
        self.workloads.iter().for_each(|timed| each.push(timed.cells()));
        [
            Section { name: "headline", title: "Summary", markdown: self.headline() },
            Section { name: "families", title: "Drawn workloads", markdown: families },
            Section { name: "drawn", title: "Each drawn workload", markdown: each.to_string() },
        ]
    }

    fn headline(&self) -> String {
        let (all, Setup { cpu, threads, .. }) = (Group::all(&self.workloads), &self.setup);
        let mut families = Group::by_family(&self.workloads);
        families.pop();
        let mut means_of_families = Vec::from_iter(
            families.iter().filter_map(|family| Some((family.name, family.mean(Rivals::All)?))),
        );
        means_of_families.sort_by(|a, b| b.1.total_cmp(&a.1));
        let list = |ahead: bool| {
            let side = means_of_families.iter().filter(|(_, mean)| (*mean >= 1.0) == ahead);
            let names = Vec::from_iter(side.map(|(name, mean)| format!("{name} {mean:.2}")));
            if names.is_empty() { "none".into() } else { names.join(", ") }
        };
        format!(
            "Over {} workloads drawn at random, with {threads} threads on {cpu},\n\
             the geometric mean of our speed is **{}**.\n\
             Against all peers, {} of the workloads are below {LOSS}, and the worst is at {}.\n\n\
             - Families ahead: {}.\n\
             - Families behind: {}.",
            self.workloads.len(),
            means(&self.workloads),
            all.losses(),
            format_ratio(all.ratios(Rivals::All).into_iter().reduce(f64::min)),
            list(true),
            list(false),
        )
    }

    pub(super) fn chart(&self) -> Chart {
        let bar = |group: Group<'_>| {
            let (points, mark) = (group.ratios(Rivals::All), group.mean(Rivals::Libraries));
            let note = format!("{}×; {} of {}", format_ratio(mark), group.losses(), points.len());
            Some(Bar {
                name: group.name.into(),
                ratio: group.mean(Rivals::All)?,
                mark,
                points,
                note,
            })
        };
        Chart {
            title: "Times as fast as the fastest peer, by family",
            subtitle: format!(
                "Bar: geometric mean. Dot: a workload. Mark: against libraries alone. {} threads on {}.",
                self.setup.threads, self.setup.cpu
            ),
            notes: "Libraries; below 0.9",
            bars: Group::by_family(&self.workloads).into_iter().filter_map(bar).collect(),
        }
    }
}

fn means(workloads: &[Timed]) -> String {
    let [all, libraries] = [Rivals::All, Rivals::Libraries]
        .map(|rivals| format_ratio(Group::all(workloads).mean(rivals)));
    format!("{all} times the fastest peer's, and {libraries} times the fastest library's")
}
