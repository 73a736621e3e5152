//! A folder to the board.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::File,
    io::{self, Read, Seek},
    sync::Arc,
};

use boardhand_session::{Cause, Direction, Failure};

use super::{
    begin,
    bundle::{Bundle, NOT_PATCHED},
    conclude,
    disk::{Disk, reason},
    fail_listing,
    listing::{self, Listing},
    name::Name,
    plan::{Kind, Plan, Tree},
    script::Script,
};
use crate::{
    LocalFolder,
    command::may_tidy_up,
    delta::{self, Cache, Delta, OldFile},
    hash::Hash,
    local,
    progress::{check_interrupted, report},
    shell::{Call, Shell, Workplace},
};

/// An archive is closed at this length. It takes room here, and by most methods on the board too.
const BUNDLE_BYTES: u64 = 16 << 20;
/// On a slow link, this many files are compared by one hash.
const GROUP_FILES: usize = 12;
/// Stands for the hash of a file whose group is the same on both sides.
const SAME: &str = "same";
/// `f` prints each name that is still there, and the end of the complaint `$e`.
const COMMIT_FUNCTIONS: &str = r#"f(){ for f;do [ -e "$f" -o -h "$f" ]&&printf '%s\0%s\0' "$f" "${e##*: }";done;}
x(){ c=$1;shift;e=$($c "$@" 2>&1)||f "$@";}
m(){ d=$1;shift;e=$(mv -f "$@" "$d" 2>&1)||f "$@";}
k(){ c=$1;shift;chmod $c "$@"||for f;do chmod $c "$f"||printf '%s\0\0' "$f";done;} 2>/dev/null"#;

/// What a push works with. It is shared with the threads that read the disk.
struct Push {
    disk: Disk,
    hash: Hash,
    /// The name of the staging folders.
    stage: String,
    /// How the board starts that program.
    cat: String,
}

impl Push {
    /// A script in the destination, which an archive has brought.
    fn script_name(&self, suffix: &str) -> Name {
        Name::default().join(format!("{}.{suffix}", self.stage).as_bytes())
    }

    /// Shell text that removes the staging folders and the scripts.
    fn undo(&self, sh: &str) -> String {
        let undo = self.script_name("undo");
        format!("[ ! -f {undo} ]||{sh} {undo};rm -f {undo}")
    }
}

pub(crate) async fn push(shell: &mut Shell<'_>, folder: &LocalFolder) -> Result<(), Failure> {
    begin(shell, folder);
    let disk = Disk::open(folder, shell.conversation.job())?;
    let source = disk.work(|disk| disk.walk(|_| true)).await?;
    let mut remote = shell.remote(&folder.remote);
    remote.go_inside("");
    let (info, is_new) = shell.inspect_destination(&remote, None).await?;
    if folder.deletes && info.folder == "/" {
        return Err(Failure::new(Cause::InvalidCommand, "`delete` is refused for the board's root folder"));
    }
    let push =
        Arc::new(Push { disk, hash: info.hash()?, stage: format!("{}.d", remote.part), cat: info.program("cat")? });
    let mut place = Workplace::new(remote, info, Direction::Push);
    let result = copy(shell, &mut place, &push, source, is_new).await;
    shell.leave(&mut place, result.as_ref().err()).await;
    // Left there empty, it would not get its mode at the next try.
    if is_new && result.as_ref().is_err_and(may_tidy_up) {
        shell.tidy_up(&place.folder.script(r#"rmdir "$PWD" 2>/dev/null"#)).await;
    }
    result
}

async fn copy(
    shell: &mut Shell<'_>,
    place: &mut Workplace,
    push: &Arc<Push>,
    mut source: Tree,
    is_new: bool,
) -> Result<(), Failure> {
    let (folder, hash) = (&push.disk.folder, push.hash);
    let Listing { tree, may_lack_some, .. } =
        if is_new { Listing::default() } else { survey(shell, place, push, &mut source).await? };
    let hashed = push.disk.work(move |disk| disk.add_sums(&mut source, &tree, hash).map(|()| (source, tree)));
    let (source, destination) = hashed.await?;
    let mut plan = Plan::new(&source, &destination, &folder.excludes, folder.deletes && !may_lack_some);
    if folder.deletes && may_lack_some {
        fail_listing(&mut plan);
    }
    plan.modes.extend(source[&Name::default()].mode.filter(|_| is_new).map(|mode| (Name::default(), mode)));
    report(shell.conversation, |progress| progress.total_bytes = Some(plan.total_bytes()));

    let mut deltas = find_deltas(shell, place, push, &plan).await?;
    let without_mode = loop {
        let applied = async {
            stage(shell, place, push, &mut plan, &deltas).await?;
            commit(shell, place, push, &mut plan).await
        };
        let failure = match applied.await {
            Ok(without_mode) => break without_mode,
            Err(failure) => failure,
        };
        if may_tidy_up(&failure) {
            shell.tidy_up(&place.folder.script(&push.undo(&place.info.program("sh")?))).await;
        }
        if deltas.is_empty() || !failure.message.contains(NOT_PATCHED) {
            return Err(failure);
        }
        shell.note("The board could not make a file from a delta, so all were sent whole.".into());
        deltas = Arc::default();
    };
    if !deltas.is_empty() {
        let sent = plan.items.iter().map(|item| deltas.get(&item.name).map_or(item.new.length, |it| it.data_length));
        report(shell.conversation, |progress| progress.delta_bytes = Some(sent.sum()));
    }
    if let Some(cache) = Cache::of(shell) {
        let is_sent = |name: &Name| !plan.failures.contains_key(name);
        let new = plan.items.iter().filter(|item| item.new.kind == Kind::File).map(|item| &item.name);
        let same = source.iter().filter(|(_, entry)| entry.sum.is_some()).map(|(name, _)| name);
        let names: Vec<_> = new.chain(same).filter(|name| is_sent(name)).cloned().collect();
        let keep = move |disk: &Disk| {
            cache.keep(hash, names.iter().filter_map(|name| disk.read(name).ok()));
            Ok(())
        };
        push.disk.work(keep).await?;
    }
    conclude(shell, &plan, without_mode)
}

/// Asks only about the names that are here, unless the others are to be deleted. So a few files can go to `/`.
async fn survey(
    shell: &mut Shell<'_>,
    place: &mut Workplace,
    push: &Push,
    source: &mut Tree,
) -> Result<Listing, Failure> {
    let (folder, hash, is_slow) = (&push.disk.folder, push.hash, shell.is_slow());
    let ours = source.iter().filter(|(name, it)| it.problem.is_none() && !folder.excludes.has(name, it.is_folder()));
    let (grouped, mut single): (Tree, Tree) = ours
        .map(|(name, entry)| (name.clone(), entry.clone()))
        .partition(|(name, entry)| is_slow && entry.kind == Kind::File && entry.mode.is_some() && name.fits_a_line());
    let groups = push.disk.work(move |disk| {
        let (mut groups, mut unreadable) = (Vec::new(), Tree::new());
        for names in Vec::from_iter(grouped.keys().cloned()).chunks(GROUP_FILES) {
            disk.check_interrupted()?;
            match disk.group_sum(&grouped, names, hash) {
                Ok(sum) => groups.push((names.to_vec(), sum)),
                Err(_) => unreadable.extend(names.iter().map(|name| (name.clone(), grouped[name].clone()))),
            }
        }
        Ok((groups, unreadable))
    });
    let (groups, unreadable) = groups.await?;
    single.extend(unreadable);

    let mut script = Script::default();
    if folder.deletes {
        listing::list_all(&mut script, &place.info, &folder.excludes)?;
    }
    listing::list_some(&mut script, single.keys().filter(|_| !folder.deletes));
    let files = single.iter().filter(|(_, entry)| entry.kind == Kind::File).map(|(name, _)| name);
    listing::hash(&mut script, &place.info, files, false)?;
    listing::compare_groups(&mut script, &place.info, &groups)?;
    let mut listing = listing::ask(shell, place, script).await?;

    let mut tree = std::mem::take(&mut listing.tree);
    tree.retain(|name, _| !name.bytes().starts_with(place.folder.part.as_bytes()));
    listing.give_sums(&mut tree);
    for name in groups.iter().filter(|(names, _)| listing.same_groups.contains(&names[0])).flat_map(|(names, _)| names)
    {
        source.entry(name.clone()).and_modify(|entry| entry.sum = Some(SAME.into()));
        tree.insert(name.clone(), source[name].clone());
    }
    Ok(Listing { tree, ..listing })
}

async fn find_deltas(
    shell: &mut Shell<'_>,
    place: &mut Workplace,
    push: &Push,
    plan: &Plan,
) -> Result<Arc<HashMap<Name, Delta>>, Failure> {
    let (mut deltas, is_slow) = (HashMap::new(), shell.is_slow());
    for item in plan.items.iter().filter(|item| is_slow && item.new.kind == Kind::File) {
        check_interrupted(shell.conversation)?;
        if let Some(old) = &item.old
            && let Some(sum) = &old.sum
            && let Ok(file) = push.disk.read(&item.name)
        {
            let old = OldFile { word: item.name.word(), length: old.length, sum };
            deltas.extend(delta::find(shell, place, &old, &file).await?.map(|delta| (item.name.clone(), delta)));
        }
    }
    Ok(Arc::new(deltas))
}

/// Has the board make and check all of the plan's items in its staging folders.
async fn stage(
    shell: &mut Shell<'_>,
    place: &mut Workplace,
    push: &Arc<Push>,
    plan: &mut Plan,
    deltas: &Arc<HashMap<Name, Delta>>,
) -> Result<(), Failure> {
    let (tar, sh) = (place.info.program("tar")?, place.info.program("sh")?);
    // For a user, BusyBox's tar applies the umask in spite of `-p`.
    let command = format!("(umask 0;{tar} -xopf -)&&{sh} {}", push.script_name("sh"));
    let mut next = 0;
    shell.share = 0..0;
    while next < plan.items.len() {
        let (shared, deltas, mut taken) = (push.clone(), deltas.clone(), std::mem::take(plan));
        let packed = push.disk.work(move |_| pack(&shared, &mut taken, next, &deltas).map(|packed| (taken, packed)));
        let (returned, (archive, end)) = packed.await?;
        *plan = returned;
        let bytes: u64 = plan.items[next..end].iter().map(|item| item.new.length).sum();
        (shell.share, next) = (shell.share.end..shell.share.end + bytes, end);
        let share = shell.share.clone();
        shell.call(place, Call::new(&command, "unpack the files, so nothing is changed"), &archive).await?;
        shell.share = share.end..share.end;
    }
    Ok(())
}

/// An archive of the items from `start` on, and the index of the first that it lacks.
fn pack(push: &Push, plan: &mut Plan, start: usize, deltas: &HashMap<Name, Delta>) -> io::Result<(File, usize)> {
    let (mut bundle, stage) = (Bundle::new(&push.stage, push.hash)?, &push.stage);
    if start == 0 {
        let stages: Vec<_> = plan.anchors().iter().map(|anchor| anchor.join(stage.as_bytes())).collect();
        let mut undo = Script::default();
        undo.each("rm -rf", stages.iter().chain([&push.script_name("sh")]));
        bundle.add_script(&push.script_name("undo"), &undo)?;
        stages.iter().try_for_each(|stage| bundle.add_folder(stage, 0o700))?;
    }
    let mut end = start;
    while let Some(item) = plan.items.get(end).filter(|_| end == start || bundle.length() < BUNDLE_BYTES) {
        push.disk.check_interrupted()?;
        match &item.new.kind {
            Kind::Folder => bundle.add_folder(&item.staged(stage), item.new.mode.unwrap_or(0o755))?,
            Kind::Link(target) => bundle.add_link(item, target),
            _ => match push.disk.read(&item.name) {
                Ok(file) => bundle.add_file(item, file, deltas.get(&item.name))?,
                Err(error) => drop(plan.failures.insert(item.name.clone(), reason(&error))),
            },
        }
        end += 1;
    }
    Ok((bundle.finish(&push.script_name("sh"), &push.cat)?, end))
}

/// Deletes, renames and sets modes. Returns how many modes the board did not take.
async fn commit(shell: &mut Shell<'_>, place: &mut Workplace, push: &Push, plan: &mut Plan) -> Result<usize, Failure> {
    if plan.is_empty() {
        return Ok(0);
    }
    let (sh, mut script) = (place.info.program("sh")?, Script::default());
    script.text(COMMIT_FUNCTIONS);
    // With no old file at stake, nobody waits for the disk.
    let flush = "{ sync -f .||sync;} >/dev/null 2>&1";
    script.text(if plan.replaces() { flush } else { "" });
    let removals = |folders| plan.removals.iter().filter(move |(_, is_folder)| *is_folder == folders).map(|it| &it.0);
    script.each("x 'rm -f'", removals(false));
    script.each("x rmdir", removals(true));
    let (mut moves, mut modes) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    let mut staged_names = HashMap::new();
    for item in plan.items.iter().filter(|item| !plan.has_failed(item)) {
        if item.is_renamed() {
            moves.entry(&item.anchor).or_default().push(item.staged(&push.stage));
            staged_names.insert(item.staged(&push.stage), item.name.clone());
        }
        if let Some(mode) = item.new.mode.filter(|mode| item.new.is_folder() && mode & 0o700 != 0o700) {
            modes.entry(mode).or_default().push(&item.name);
        }
    }
    for (anchor, staged) in moves {
        script.each([&b"m "[..], &anchor.word()].concat(), staged);
    }
    script.text(&push.undo(&sh));
    plan.modes.iter().for_each(|(name, mode)| modes.entry(*mode).or_default().push(name));
    for (mode, names) in modes {
        script.each(format!("k {mode:o}"), names);
    }
    script.text(&if plan.replaces() { format!("{flush};exit 0") } else { format!("(exec >/dev/null 2>&1;{flush})&") });

    let call = Call { may_be_cancelled: false, ..Call::new(&sh, "put the files in their places") };
    let (mut output, mut answer) = (shell.call(place, call, &script.file()?).await?, Vec::new());
    output.rewind().and_then(|()| output.read_to_end(&mut answer)).map_err(local::failed)?;
    let (fields, mut without_mode) = (Vec::from_iter(answer.split(|byte| *byte == 0)), HashSet::new());
    for [path, why] in fields.as_chunks().0 {
        let Some(name) = Name::parse(path) else { continue };
        if why.is_empty() {
            without_mode.insert(name);
        } else {
            let why = format!("{:.100}", String::from_utf8_lossy(why).replace(char::is_control, " "));
            plan.failures.insert(staged_names.remove(&name).unwrap_or(name), why);
        }
    }
    plan.modes.retain(|(name, _)| !without_mode.contains(name));
    Ok(without_mode.len())
}
