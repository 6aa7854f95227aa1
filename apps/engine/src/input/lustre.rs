//! What an input's place on Lustre means for a job.

use std::path::Path;

use anyhow::{Context as _, Result};
use liblayout::Host;
use liblayout::lustre::{HostView, Layout, MapFile, Mount, OstMap, Pool};

use super::Found;
use crate::Context;
use crate::stream::launch_hint;

impl Found {
    /// Says so if the job could be nearer to data on Lustre than it is.
    pub fn advise_on_placement(&self, context: &Context) {
        let (holdings, name) = (self.stream.holdings(&context.cluster), &self.stream.name);
        let holders = || holdings.keys().filter(|host| !context.settings.lost.contains(host));
        let absent: Vec<&Host> = holders().filter(|host| !context.cluster.has(host)).collect();
        if self.stream.osts.is_none() || absent.is_empty() {
            return;
        }
        context.notice(if absent.len() == holders().count() {
            format!("{name}: no rank runs on its storage servers, so reads are spread over their OSTs")
        } else {
            format!(
                "{name}: no rank runs on {}, whose data will cross the network. {}",
                Host::list(absent),
                launch_hint(holders())
            )
        });
    }
}

/// Whether touching the small or one-OST file at `path` would wait for a host that is down.
pub fn is_on_lost_host(context: &Context, path: &Path, osts: Option<&OstMap>) -> bool {
    let lost = &context.settings.lost;
    let Some(osts) = osts.filter(|_| !lost.is_empty()) else { return false };
    let Ok(Some(layout)) = Layout::of(path) else { return false };
    let stripes =
        std::iter::successors(Some(0), |&byte| Some(layout.at(byte).1).filter(|&end| end < u64::MAX));
    stripes
        .take(osts.iter().count())
        .flat_map(|byte| layout.at(byte).0)
        .any(|ost| osts.host(ost).is_some_and(|host| lost.contains(&host.into())))
}

/// A collective: who serves each OST of the file system that holds `folder`, if it is Lustre, and the pool
/// of new files in `folder`.
pub fn ost_map(context: &Context, folder: &Path) -> Result<Option<OstMap>> {
    let unseen = || format!("{} cannot see {}, and every host must", context.host(), folder.display());
    let mount = if context.leads_host() { Mount::of(folder).with_context(unseen)? } else { None };
    let view = mount.map(|mount| HostView::here(context.host().name(), &mount)).transpose()?;
    context.world.reduce(view.map(|view| view.sent_by(context.world.rank())), |views| {
        let views: Vec<HostView> = views.into_iter().flatten().collect();
        let file = context.settings.ost_map.as_deref().map(MapFile::read).transpose()?.unwrap_or_default();
        if views.is_empty() {
            return Ok(None);
        }
        let mut map = OstMap::build(&views, &file);
        map.look_up_names();
        map.pool = Pool::find_for_directory(folder)?;
        Ok(Some(map))
    })
}
