//! Whether a pull request that reads as closed has gone in after all, squashed and edited.

use mendloop_adapters::checkout::Checkout;
use mendloop_adapters::forge::{self, Branches};
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::target::Target;
use mendloop_engine::Context;
use mendloop_steps::error::Result;

use crate::evidence::Findings;
use crate::work::Published;

/// The commit that brought it in: one that has its trailer or its changes, or else the first that touched its
/// files, if the failing command now passes.
pub(super) async fn landed(
    mirror: &Mirror<'_>,
    ours: &Published,
    target: Option<&Target>,
    context: &Context,
) -> Result<Option<String>> {
    let Some(tip) = Branches::new(mirror)?.tip(&ours.into).await?.filter(|tip| *tip != ours.base)
    else {
        return Ok(None);
    };
    if !mirror.has(&ours.commit).await? {
        return Ok(None);
    }
    let Published { base, aimed, commit, .. } = ours.clone();
    let now = tip.clone();
    let found = mirror.objects(move |objects| {
        let known = forge::landing(objects, &base, std::slice::from_ref(&commit), &now)?;
        let below = if objects.find(&aimed)?.is_some() { &aimed } else { &base };
        let files =
            Vec::from_iter(objects.changes(below, &commit)?.into_iter().map(|change| change.path));
        let touches = |id: &String| {
            objects
                .changes(&format!("{id}^"), id)
                .is_ok_and(|all| all.iter().any(|it| files.contains(&it.path)))
        };
        Ok((
            known,
            objects
                .first_parents(&now, Some(&base))?
                .iter()
                .rev()
                .map(ToString::to_string)
                .find(touches),
        ))
    });
    let (known, touching) = found.await?;
    // One pass of a flaky command shows nothing.
    let is_steady = Findings::load(context).await?.rate.is_none();
    let Some((target, command)) = target
        .and_then(|it| Some((it, it.command.as_ref()?)))
        .filter(|_| known.is_none() && touching.is_some() && is_steady)
    else {
        return Ok(known);
    };
    let passes = async {
        let moved = mirror.moved_onto(target, &tip).await?;
        let checkout = Checkout::fresh(mirror, &moved, &moved.base).await?;
        let place = format!("{} as it is now", ours.into);
        Ok(checkout.set_up(&place).await?.is_none()
            && checkout.run(command, &target.folder, &place).await?.exit.passed())
    };
    Ok(mirror.env.tidy(passes).await?.then_some(touching).flatten())
}
