//! What a phase reads, the lanes that it is cut into, and who writes each.

use anyhow::Result;
use liblayout::schedule::{Holdings, Share};
use liblayout::{Rank, Rota};
use libsu::Batch;

use super::course::{Course, Stock};
use crate::input::Pipe;
use crate::output::{Destination, Kind};
use crate::phase::Feed;
use crate::plan::{Deal, Dealer, Phase};
use crate::sort::{Sort, Sorted};
use crate::stream::{Reader, Source};
use crate::{Context, Input, Output};

impl<'a, 'b> Course<'a, 'b> {
    /// A collective: sorts if the phase does, deals out its lanes, and calls `run`.
    pub(super) fn with_feed<T>(
        &self,
        phase: &Phase<'a>,
        stock: &Stock<'a>,
        destination: &mut Destination<'a, 'b>,
        run: impl FnOnce(Feed<'_>, &Deal, &Destination<'a, 'b>) -> Result<T>,
    ) -> Result<T> {
        let (context, stream) = (self.context, &stock.stream);
        let parts =
            Some(destination.lanes.len()).filter(|&earlier| earlier > 0).unwrap_or_else(|| self.parts(phase));
        let mut start = |feed, dealer: &Dealer, held: Option<&[Holdings]>| {
            let deal: Deal = context.world.decide(|| {
                let mut deal = self.deal(phase, stock, dealer, destination, held);
                if matches!(destination.kind, Kind::Result | Kind::Scratch { .. }) {
                    self.spare_full_hosts(&mut deal.lanes);
                }
                if !deal.is_roaming || held.is_some() {
                    deal.travelling = dealer.travelling(&deal.lanes, held);
                }
                Ok(deal)
            })?;
            destination.lanes = deal.lanes.iter().map(|lane| lane.traces.clone()).collect();
            anyhow::Ok((feed, deal))
        };
        let plain =
            |source, reader| Feed::Source { source, reader, window: Batch::capacity(stream.ns()) as u64 };

        let (reader, dealer) = (
            Reader::new(context, stream, phase.sort.is_some()),
            Dealer::new(context, Some(stream), stream.traces()),
        );
        let (order, runs_reader, sorted);
        let (feed, deal) = match (&phase.sort, &self.job.input) {
            _ if self.origin(stock).is_pipe => {
                start(Feed::Pipe(self.pipe), &Dealer::new(context, None, Pipe::END), None)?
            }
            (_, Input::Synthetic(survey)) if stock.writer.number == 0 => {
                start(plain(survey as &dyn Source, None), &Dealer::new(context, None, survey.traces()), None)?
            }
            (None, _) => start(plain(&reader, Some(&reader)), &dealer, None)?,
            (Some(keys), _) => {
                let shares = context.world.decide(|| Ok(dealer.readers()))?;
                order = Sort { context, workspace: self.workspace, keys, shares: &shares, parts }
                    .order(&reader)?;
                runs_reader = order.1.as_ref().map(|(runs, _)| Reader::new(context, runs, true));
                let reader = runs_reader.as_ref().unwrap_or(&reader);
                sorted = Sorted::new(context, reader, &order.0);
                let feed = Feed::Source {
                    source: &sorted,
                    reader: Some(reader),
                    window: Sorted::window(context, reader),
                };
                start(feed, &dealer, Some(&order.0.holdings))?
            }
        };
        run(feed, &deal, destination)
    }

    /// The number of equal lanes for a phase that does not follow its input.
    fn parts(&self, phase: &Phase) -> usize {
        let Context { world, threads, .. } = self.context;
        let default = if world.is_launched() { world.size() } else { *threads };
        match (&phase.cut, &self.job.output) {
            _ if phase.is_serial => 1,
            (Some(_), _) => default,
            (None, Output::Dataset(_)) => self.job.writing.parts.unwrap_or(default),
            (None, output) if output.is_sequential() => 1,
            // A file takes one write at a time, but each goes quicker from the cache of the thread that made it.
            (None, _) if phase.keeps_places() && !world.is_launched() => default.min(4),
            (None, _) => world.size(),
        }
    }

    fn deal(
        &self,
        phase: &Phase,
        stock: &Stock,
        dealer: &Dealer,
        destination: &Destination,
        held: Option<&[Holdings]>,
    ) -> Deal {
        let (cluster, writing) = (&self.context.cluster, &self.job.writing);
        let is_sequential = phase.cut.is_none() && self.job.output.is_sequential();
        if phase.is_serial || is_sequential || self.origin(stock).is_pipe {
            let is_roaming = is_sequential
                && cluster.size() > 1
                && !phase.steps.is_empty()
                && !phase.is_serial
                && !self.origin(stock).is_pipe;
            let keeper = destination.earlier.get(&0).and_then(|copies| {
                cluster.rank_on(copies[0].get_preferred_host(), 0).filter(|_| destination.is_fragments())
            });
            return Deal::new(
                vec![Share { traces: 0..dealer.traces, rank: keeper.unwrap_or(Rank::ROOT) }],
                is_roaming,
            );
        }

        let is_fixed = phase.sort.is_some()
            || stock.is_heaped
            || (phase.cut.is_none() && (writing.spread || writing.parts.is_some()));
        let is_roaming = phase.sort.is_none() && !phase.steps.is_empty() && stock.stream.is_striped(cluster);
        if destination.lanes.is_empty() {
            let following = if is_fixed { None } else { dealer.following() };
            return Deal::new(following.unwrap_or_else(|| dealer.equal(self.parts(phase), held)), is_roaming);
        }

        // The lanes are an earlier attempt's. Each goes on where it lies, or starts again near its input.
        let mut lanes: Vec<Share> = destination
            .lanes
            .iter()
            .map(|traces| Share { traces: traces.clone(), rank: Rank::ROOT })
            .collect();
        let (mut free, mut rota) = (Vec::new(), Rota::new(cluster));
        for (number, lane) in
            lanes.iter_mut().enumerate().filter(|(number, _)| destination.resumes_at(*number).is_some())
        {
            let keeper = destination
                .earlier
                .get(&number)
                .map(|copies| copies[0].get_preferred_host())
                .filter(|_| destination.is_fragments());
            match keeper.filter(|host| cluster.has(host)) {
                Some(keeper) => lane.rank = rota.next_near([keeper]),
                None if !is_fixed && dealer.is_placed() => {
                    lane.rank = dealer.nearest(lane.traces.start, number)
                }
                None => free.push(number),
            }
        }
        let held = held.map(|held| Vec::from_iter(free.iter().map(|&number| held[number].clone())));
        let assigned =
            dealer.assign(free.iter().map(|&number| lanes[number].traces.clone()).collect(), held.as_deref());
        free.into_iter().zip(assigned).for_each(|(number, share)| lanes[number] = share);
        Deal::new(lanes, is_roaming)
    }

    /// Moves the lanes of hosts whose disks are full to the others.
    fn spare_full_hosts(&self, lanes: &mut [Share]) {
        let (Context { cluster, settings, .. }, keepers) = (self.context, self.workspace.sites.hosts());
        let displaced = lanes.iter_mut().filter(|lane| settings.full.contains(cluster.host(lane.rank)));
        let mut rota = Rota::new(cluster);
        for (lane, keeper) in displaced.zip(keepers.iter().cycle()) {
            lane.rank = rota.next_near([keeper]);
        }
    }
}
