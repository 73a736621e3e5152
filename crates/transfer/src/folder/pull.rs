//! A folder from the board.

use std::{
    fs,
    io::{Seek, SeekFrom, Write},
    path::Path,
};

use boardhand_link::OrLog;
use boardhand_session::{Cause, Direction, Failure};

use super::{
    begin, conclude,
    disk::{Disk, NOT_PERMITTED},
    fail_listing,
    listing::{self, END},
    name::Name,
    plan::{Kind, Plan, Tree},
    script::Script,
    staging::Staging,
};
use crate::{
    LocalFolder, failed, local,
    progress::report,
    shell::{self, Call, RemoteInfo, Shell, Workplace},
};

/// How much one archive holds. Unless it is a stream it takes room in the board's temporary folder, often its memory.
const STREAMED_BYTES: u64 = 32 << 20;
const SPOOLED_BYTES: u64 = 2 << 20;
/// A tar header, and on average half a block of padding.
const ENTRY_BYTES: u64 = 768;
/// More than a block, so that a full disk refuses it.
const PROBE_BYTES: usize = 16 * 1024;

pub(crate) async fn pull(shell: &mut Shell<'_>, folder: &LocalFolder, info: RemoteInfo) -> Result<(), Failure> {
    begin(shell, folder);
    let mut remote = shell.remote(&folder.remote);
    remote.go_inside("");
    let mut place = Workplace::new(remote, info, Direction::Pull);
    let is_new = !Path::new(&folder.path).exists();
    let result = copy(shell, &mut place, folder).await;
    shell.leave(&mut place, result.as_ref().err()).await;
    if is_new && result.is_err() {
        fs::remove_dir(&folder.path).or_log("remove a new folder, if nothing has arrived in it");
    }
    result
}

async fn copy(shell: &mut Shell<'_>, place: &mut Workplace, folder: &LocalFolder) -> Result<(), Failure> {
    let (hash, mut script) = (place.info.hash()?, Script::default());
    listing::list_all(&mut script, &place.info, &folder.excludes)?;
    let listing = listing::ask(shell, place, script).await?;
    let (mut source, root) = (listing.tree, Name::default());
    if !source.get(&root).is_some_and(|root| root.is_folder() && root.problem.is_none()) {
        return Err(failed(format!("the board cannot list {}", folder.remote)));
    }

    let disk = Disk::open(folder, shell.conversation.job())?;
    let compared = disk.work(move |disk| {
        judge(&mut source, &disk.folder);
        let mut destination = disk.walk(|name| disk.folder.deletes || source.contains_key(name))?;
        disk.add_sums(&mut destination, &source, hash).map(|()| (source, destination))
    });
    let (mut source, destination) = compared.await?;
    let alike: Vec<_> = destination.iter().filter(|(_, entry)| entry.sum.is_some()).map(|(name, _)| name).collect();
    if !alike.is_empty() {
        let mut script = Script::default();
        listing::hash(&mut script, &place.info, alike, true)?;
        listing::ask(shell, place, script).await?.give_sums(&mut source);
    }
    let mut plan = Plan::new(&source, &destination, &folder.excludes, folder.deletes && !listing.may_lack_some);
    // With no other failure to explain it, nothing else would show that the copy may lack some.
    if listing.may_lack_some && (folder.deletes || plan.failures.is_empty()) {
        fail_listing(&mut plan);
    }
    plan.modes.extend(source[&root].mode.filter(|_| disk.is_new).map(|mode| (root, mode)));
    report(shell.conversation, |progress| progress.total_bytes = Some(plan.total_bytes()));

    let stage = format!(".{}", place.folder.part);
    let staging = disk.work(|disk| Staging::new(disk.clone(), plan, stage)).await?;
    let staging = fetch_all(shell, place, &disk, staging).await?;
    let (plan, without_mode) = disk.work(|_| staging.commit()).await?;
    conclude(shell, &plan, without_mode)
}

/// Marks what must not be made on this machine. A board must not hand out the set-ID and sticky bits here.
fn judge(source: &mut Tree, folder: &LocalFolder) {
    for (name, entry) in source {
        entry.mode = entry.mode.map(|mode| mode & 0o777);
        let refusal = || (!(folder.permits)(&name.path())).then_some(NOT_PERMITTED);
        if let Some(why) = (!name.is_root()).then(|| name.unfit_here().or_else(refusal)).flatten() {
            entry.problem = Some(why.into());
        }
    }
}

async fn fetch_all(
    shell: &mut Shell<'_>,
    place: &mut Workplace,
    disk: &Disk,
    mut staging: Staging,
) -> Result<Staging, Failure> {
    let (plan, most) = (&staging.plan, if shell.has_streams() { STREAMED_BYTES } else { SPOOLED_BYTES });
    let (mut batches, mut singles, mut room) = (Vec::<Vec<usize>>::new(), Vec::new(), 0);
    for (index, item) in plan.items.iter().enumerate() {
        let length = item.new.length.saturating_add(ENTRY_BYTES);
        match batches.last_mut() {
            _ if item.new.kind != Kind::File || plan.has_failed(item) => {}
            _ if length > most && item.name.text().is_some() => singles.push(index),
            Some(batch) if length <= room => {
                batch.push(index);
                room -= length;
            }
            _ => {
                batches.push(vec![index]);
                room = most.saturating_sub(length);
            }
        }
    }

    let (hash, sh, tar) = (place.info.hash()?, place.info.program("sh")?, place.info.program("tar")?);
    for batch in batches {
        let items = || batch.iter().map(|index| &staging.plan.items[*index]);
        let mut script = Script::default();
        listing::hash(&mut script, &place.info, items().map(|item| &item.name), true)?;
        script.text(END);
        script.each(format!("2>/dev/null {tar} -cf -"), items().map(|item| &item.name));
        script.text("exit 0");
        let bytes: u64 = items().map(|item| item.new.length).sum();
        let share = shell.share.end..shell.share.end.saturating_add(bytes);
        let output_length = bytes.saturating_add(ENTRY_BYTES * batch.len() as u64);
        shell.share = share.clone();
        let answer =
            shell.call(place, Call { output_length, ..Call::new(&sh, "pack the files") }, &script.file()?).await?;
        let unpacked = disk.work(move |_| staging.unpack(answer, &batch, hash).map(|missing| (staging, missing)));
        let missing;
        (staging, missing) = unpacked.await?;
        singles.extend(missing);
    }
    for index in singles {
        let length = Some(staging.plan.items[index].new.length).filter(|length| *length > most).unwrap_or(0);
        shell.share = shell.share.end..shell.share.end.saturating_add(length);
        fetch_one(shell, &disk.folder, &mut staging, index).await?;
    }
    Ok(staging)
}

/// A large file needs no archive. One that has changed meanwhile may be a log, or one of the kernel's.
async fn fetch_one(
    shell: &mut Shell<'_>,
    folder: &LocalFolder,
    staging: &mut Staging,
    index: usize,
) -> Result<(), Failure> {
    let Some(file) = staging.create(index).map_err(local::failed)? else { return Ok(()) };
    let name = staging.plan.items[index].name.clone();
    let fetched = async {
        let remote = shell.remote(&format!("{}/{}", folder.remote, name.text().ok_or_else(changed)?));
        match shell.inspect_source(&remote).await? {
            info if info.kind == shell::Kind::File && !info.is_link => shell::fetch(shell, &remote, &info, &file).await,
            _ => Err(changed()),
        }
    };
    match fetched.await {
        Ok(_) => staging.plan.items[index].new.length = local::length(&file)?,
        Err(failure) if matches!(failure.cause, Cause::TransferFailed | Cause::NotFound | Cause::PermissionDenied) => {
            // A full disk is no fault of this one file, and must not be followed by deleting.
            (&file).seek(SeekFrom::End(0)).and_then(|_| (&file).write_all(&[0; PROBE_BYTES])).map_err(local::failed)?;
            drop(file);
            staging.discard(index).map_err(local::failed)?;
            staging.plan.failures.insert(name, failure.message);
        }
        Err(failure) => return Err(failure),
    }
    Ok(())
}

fn changed() -> Failure {
    failed("it has changed while it was copied")
}
