//! Folders: what arrives, what is left alone, and what no board can do to this machine.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use boardhand_sim::Wire;
use boardhand_testbed::{
    adb::Adb,
    program, require,
    sshd::{Options, Sshd, USER},
    with_own_mounts, write_program,
};
use serde_json::{Value, json};

use super::{
    binary,
    console::{keep_only, with_lrzsz},
    leftovers, retries,
};
use crate::{
    host::{mode, write},
    rig::{BINARY, Rig, behind, booted, on_every_shell, shell},
};

const ODD_NAMES: [&[u8]; 7] =
    [b"a b", b"it's \"$(touch trapped)\"", b"-rf", b"two\nlines\n", b"\xff\xfe", b"back\\nslash*", "温度".as_bytes()];

/// Each name below `folder`, with its mode and its bytes or target.
pub(super) fn contents(folder: &Path) -> BTreeMap<PathBuf, (u32, String)> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![folder.to_owned()]);
    while let Some(next) = folders.pop() {
        for path in fs::read_dir(next).unwrap().map(|entry| entry.unwrap().path()) {
            let state = match fs::read_link(&path) {
                Ok(target) => (0, format!("{target:?}")),
                Err(_) if path.is_dir() => (mode(&path), "folder".into()),
                Err(_) => (mode(&path), format!("{:x}", super::crc(&fs::read(&path).unwrap()))),
            };
            folders.extend((state.1 == "folder").then(|| path.clone()));
            found.insert(path.strip_prefix(folder).unwrap().into(), state);
        }
    }
    found
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// 19 names of every kind.
fn make_tree(folder: &Path) {
    write(&folder.join("bin/app"), binary(9000));
    write(&folder.join("etc/conf"), "one");
    write(&folder.join("etc/none"), "");
    write(&folder.join("long".repeat(40)).join("name".repeat(40)), "long");
    fs::create_dir(folder.join("empty")).unwrap();
    for name in ODD_NAMES {
        write(&folder.join(OsStr::from_bytes(name)), name);
    }
    for (target, name) in [("bin/app", "link"), ("/no/such -> \n", "etc/absolute"), ("../etc", "bin/up")] {
        symlink(target, folder.join(name)).unwrap();
    }
    write(&folder.join("etc/gone"), "soon");
    for (name, mode) in [("bin/app", 0o751), ("etc/conf", 0o600), ("empty", 0o710)] {
        set_mode(&folder.join(name), mode);
    }
}

fn changed(created: u64, updated: u64, deleted: u64) -> Value {
    let [created, updated, deleted, failed] = [created, updated, deleted, 0].map(|count| json!({"count": count}));
    let folder = json!({"created": created, "updated": updated, "deleted": deleted, "failed": failed});
    json!({"status": "done", "transfer": {"folder": folder}, "alerts": [], "events": []})
}

/// Pushes a tree and pulls it back, and then does the same after some changes.
#[track_caller]
fn mirror(rig: &mut Rig, way: &Value, method: &str, remote: &str) {
    let [tree, back] = ["tree", "back"].map(|name| rig.home.path().join(name));
    for folder in [&tree, &back] {
        fs::remove_dir_all(folder).ok();
    }
    make_tree(&tree);
    let mut deleting = way.clone();
    deleting["delete"] = true.into();
    for (direction, local) in [("push", "tree"), ("pull", "back")] {
        let reply = rig.transfer(way, direction, local, remote).has(changed(19, 0, 0));
        reply.has(json!({"transfer": {"method": method}}));
    }
    assert_eq!(contents(&back), contents(&tree), "{method}");

    write(&tree.join("etc/conf"), "two");
    write(&tree.join(OsStr::from_bytes(ODD_NAMES[3])), "two\nlines!");
    set_mode(&tree.join("bin/app"), 0o700);
    for name in ["link", "etc/gone", "a b"] {
        fs::remove_file(tree.join(name)).unwrap();
    }
    symlink("etc", tree.join("link")).unwrap();
    write(&tree.join("a b/inside"), "a folder now");
    for (direction, local) in [("push", "tree"), ("pull", "back")] {
        let reply = rig.transfer(&deleting, direction, local, remote).has(changed(2, 4, 2));
        reply.has(json!({"transfer": {"total_bytes": 25, "folder": {"unchanged": 13}}}));
    }
    assert_eq!(contents(&back), contents(&tree), "{method}");
    rig.transfer(way, "push", "tree", remote).has(changed(0, 0, 0));
}

on_every_shell!(a_folder_is_mirrored_over_the_console);

fn a_folder_is_mirrored_over_the_console(argv: Vec<String>) {
    let Some((sim, mut rig)) = with_lrzsz(argv, Wire::default()) else { return };
    mirror(&mut rig, &json!({"method": "console"}), "console", "~/it's new/tree");
    assert_eq!(contents(&sim.home().join("it's new/tree")), contents(&rig.home.path().join("tree")));
    assert_eq!(leftovers(sim.home()), [""; 0]);
}

#[test]
fn a_board_with_no_stat_and_only_cksum_will_do() {
    let (Some(argv), Some(busybox)) = (shell("dash"), require(program("busybox"))) else { return };
    let (sim, mut rig) = behind(Wire::default(), argv);
    let tools = "sh cksum base64 stty tar find xargs readlink ln mkdir rmdir";
    keep_only(&mut rig, &sim.home().join("tools"), busybox.last().unwrap(), tools);
    mirror(&mut rig, &json!({}), "console", "tree");
}

#[test]
fn a_folder_survives_the_faulty_wire() {
    let Some((sim, mut rig)) = shell("ash").and_then(|argv| with_lrzsz(argv, Wire::default())) else { return };
    make_tree(&rig.home.path().join("tree"));
    let (drop_one_in, flip_one_in, noise_one_in) = (Some(3000), Some(3000), Some(4000));
    sim.set_wire(Wire { seed: 5, drop_one_in, flip_one_in, noise_one_in, ..Wire::default() });
    let pushed = rig.transfer(&json!({}), "push", "tree", "tree").has(changed(19, 0, 0));
    sim.set_wire(Wire { output_flips: vec![9000, 12_001, 14_002], ..Wire::default() });
    let pulled = rig.transfer(&json!({}), "pull", "back", "tree").has(changed(19, 0, 0));
    assert!(retries(&pushed) > 0 && retries(&pulled) > 0, "{pushed}\n{pulled}");
    assert_eq!(contents(&rig.home.path().join("back")), contents(&rig.home.path().join("tree")));
}

#[test]
fn the_real_board_mirrors_a_folder_and_keeps_it_on_a_full_disk_or_a_cancel() {
    let (Some(board), Some(adb)) = (booted(), require(Adb::start())) else { return };
    let config = format!("{}    adb: {{serialNo: '127.0.0.1:{}'}}\n", board.config(), board.adb_port());
    let mut rig = Rig::with(&config, |command| command.env("PATH", adb.search_path()));
    adb.attach(&board);
    let home = rig.home.path().to_owned();
    rig.run("mount -t tmpfs -o size=64k none /mnt; mkdir -p /mnt/d /run/old /run/new; echo old | tee /mnt/a /mnt/d/f /run/old/a");
    rig.run("echo new >/run/new/a; head -c 1500000 /dev/urandom >/run/new/b; truncate -s 90M /run/new/c").gives("", 0);
    write(&home.join("kept/a"), "old");
    write(&home.join("big/a"), "new");
    let kept = contents(&home.join("kept"));
    for method in ["ssh", "sftp", "adb", "zmodem"] {
        let way = json!({"method": method});
        mirror(&mut rig, &way, method, "/tmp/opt/tree");
        rig.run("rm -r /tmp/opt; ls -A /tmp").gives("", 0);

        // It is small on the wire, so that it is unpacking that fills the disk.
        write(&home.join("big/d/f"), vec![7; 100_000]);
        let deleting = json!({"method": method, "delete": true});
        rig.transfer(&deleting, "push", "big", "/mnt").fails("transfer_failed");
        rig.transfer(&way, "push", "big", "/mnt/fresh").fails("transfer_failed");
        write(&home.join("big/d/f"), binary(if method == "zmodem" { 400_000 } else { 20_000_000 }));
        rig.cancel_transfer(&deleting, "push", "big", "/run/old");
        rig.cancel_transfer(&deleting, "pull", "kept", "/run/new");
        rig.cancel_transfer(&way, "pull", "fresh", "/run/new");
        assert!(!home.join("fresh").exists(), "{method}");
        rig.run("cat /mnt/a /mnt/d/f /run/old/a; find /mnt /run/old /tmp | wc -l").gives("old\nold\nold\n7", 0);
        assert_eq!(contents(&home.join("kept")), kept, "{method}");
    }

    // What is mounted below the destination is not its to delete.
    rig.run("mkdir -p '/run/top/a b' /run/data; echo kept | tee /run/data/f /run/top/old; mount -o bind /run/data '/run/top/a b'");
    fs::create_dir_all(home.join("top/a b")).unwrap();
    let spared = rig.transfer(&json!({"delete": true}), "push", "top", "/run/top").fails("transfer_failed");
    spared
        .mentions("transfer", "a b: another file system")
        .has(json!({"transfer": {"folder": {"deleted": {"names": ["old"]}}}}));
    write(&home.join("flat/a b"), "a file");
    let by_serial = json!({"session": "board/serial", "delete": true});
    rig.transfer(&by_serial, "push", "flat", "/run/top").fails("transfer_failed").mentions("transfer", "is mounted in");
    rig.run("cat /run/data/f").gives("kept", 0);

    // A file on another file system is still replaced by a rename, and keeps its owner. Hard links become files.
    write(&home.join("overlay/mnt/a"), "new");
    set_mode(&home.join("overlay/mnt"), 0o1777);
    set_mode(&home.join("overlay/mnt/a"), 0o4755);
    rig.run("chown 12:34 /mnt/a; ln /mnt/d/f /mnt/d/g").gives("", 0);
    rig.transfer(&json!({}), "push", "overlay/", "/").has(changed(0, 1, 0));
    rig.run("stat -c '%a %u:%g %s' /mnt/a").gives("4755 12:34 3", 0);
    rig.transfer(&json!({}), "pull", ".", "/mnt").has(changed(4, 0, 0));
    assert_eq!((mode(home.join("mnt/a")), fs::read(home.join("mnt/d/g")).unwrap()), (0o755, b"old\n".into()));
}

#[test]
fn a_pull_deletes_nothing_in_what_is_mounted_here() {
    let (Some(argv), Some([unshare, options @ ..])) = (shell("dash"), require(with_own_mounts())) else { return };
    let (sim, mut rig) = behind(Wire::default(), argv);
    let home = rig.home.path().to_owned();
    for name in ["data/f", "top/old", "top/bound/hidden"] {
        write(&home.join(name), "mine");
    }
    rig.run("mkdir top").gives("", 0);
    rig.leave();
    let script = format!("mount --bind data top/bound && exec {BINARY} pull sim top top --delete");
    let pull = rig.home.command_of(unshare).args(options).args(["sh", "-c", &script]).output().unwrap();
    let told = String::from_utf8_lossy(&pull.stderr);
    assert!(told.contains("bound: another file system") && told.contains("deleted 1: old"), "{told}");
    assert!(home.join("data/f").exists() && sim.home().join("top").exists());
}

#[test]
fn a_users_busybox_keeps_the_modes() {
    let Some(board) = require(boardhand_testbed::Board::start_with_users()) else { return };
    board.resume();
    board.wait_for("login: ");
    let mut rig = Rig::new(&board.user_config("pi", ""));
    let modes = [("www/page", 0o664), ("run", 0o755), ("www", 0o775)];
    write(&rig.home.path().join("site/www/page"), "page");
    write(&rig.home.path().join("site/run"), "run");
    modes.iter().for_each(|(name, mode)| set_mode(&rig.home.path().join("site").join(name), *mode));
    for method in ["ssh", "console"] {
        rig.transfer(&json!({"method": method}), "push", "site", &format!("/tmp/{method}")).has(changed(3, 0, 0));
        rig.run(&format!("(cd /tmp/{method}; stat -c %a www/page run www)")).gives("664\n755\n775", 0);
    }
}

#[test]
fn a_user_by_openssh_is_told_what_failed() {
    let Some(sshd) = require(Sshd::start(Options::default())) else { return };
    let ssh = format!("host: 127.0.0.1, port: {}, username: {USER}, password: {}", sshd.port(), sshd.password());
    let (mut rig, folder) = (Rig::new(&format!("devices:\n  pc: {{ssh: {{{ssh}}}}}")), tempfile::tempdir().unwrap());
    set_mode(folder.path(), 0o777);
    let (remote, home) = (format!("{}/tree", folder.path().display()), rig.home.path().to_owned());
    mirror(&mut rig, &json!({}), "ssh", &remote);

    rig.run(&format!("cd {remote}; chmod 0 etc/conf 'a b'; chmod 555 bin; mkfifo fifo")).gives("", 0);
    write(&home.join("back/etc/conf"), "mine");
    let pulled = rig.transfer(&json!({"delete": true}), "pull", "back", &remote).fails("transfer_failed");
    assert_ne!(pulled["status"], "done");
    pulled
        .mentions("transfer", "a b: the board cannot read it")
        .mentions("transfer", "etc/conf: ")
        .mentions("transfer", "fifo: ");
    assert!(home.join("back/a b/inside").exists() && fs::read(home.join("back/etc/conf")).unwrap() == b"mine");

    (0..30).for_each(|number| write(&home.join(format!("more/bin/{number}")), "refused"));
    write(&home.join("more/good"), "taken");
    set_mode(&home.join("more/bin"), 0o555);
    let (code, _, told) = rig.home.run(&["push", "pc", "more", &remote]);
    assert!(code == 255 && told.contains("created 1: good") && told.contains("failed 30: bin/0: "), "{told}");
    assert_eq!(told.matches("cannot be written").count(), 10);
    rig.run("chmod -R u+rwX .").gives("", 0);
    set_mode(&home.join("more/bin"), 0o755);
}

#[test]
fn where_a_folder_lands_depends_only_on_the_paths() {
    let Some((sim, mut rig)) = shell("dash").map(|argv| behind(Wire::default(), argv)) else { return };
    let (way, home) = (json!({}), rig.home.path().to_owned());
    write(&home.join("app/f"), "f");
    for (local, remote, lands) in [("app", "a", "a"), ("app", "b/", "b/app"), ("app/", "c/", "c"), ("app", ".", "app")]
    {
        rig.transfer(&way, "push", local, remote).has(changed(1, 0, 0));
        rig.transfer(&way, "push", local, remote).has(changed(0, 0, 0));
        assert!(sim.home().join(lands).join("f").is_file(), "{local} {remote}");
    }
    for (local, remote, lands) in [("x", "a", "x"), ("y/", "a", "y/a"), ("z/", "a/", "z"), (".", "a", "a")] {
        rig.transfer(&way, "pull", local, remote).has(changed(1, 0, 0));
        rig.transfer(&way, "pull", local, remote).has(changed(0, 0, 0));
        assert!(home.join(lands).join("f").is_file(), "{local} {remote}");
    }
    rig.transfer(&way, "push", "app", "a/f").fails("invalid_argument");
    for pattern in ["[", "*.{db,conf}", "~/a/data"] {
        rig.transfer(&json!({"exclude": [pattern]}), "push", "app", "~/a").fails("invalid_argument");
    }
    rig.leave();
    assert_eq!((rig.home.run(&["pull", "sim", "c/"]).0, home.join("c/f").is_file()), (0, true));
    assert_ne!(rig.home.run(&["pull", "sim", "c/", "--delete"]).0, 0);
}

#[test]
fn what_is_excluded_is_neither_sent_nor_deleted() {
    let Some((sim, mut rig)) = shell("dash").map(|argv| behind(Wire::default(), argv)) else { return };
    let (ours, theirs) = (rig.home.path().join("tree"), sim.home().join("tree"));
    let way = json!({"exclude": ["*.log", "/data", "c[a]che/"], "delete": true});
    for (direction, from, to) in [("push", &ours, &theirs), ("pull", &theirs, &ours)] {
        for folder in [from, to] {
            fs::remove_dir_all(folder).ok();
        }
        for name in ["new", "new.log", "data/new", "sub/data"] {
            write(&from.join(name), "new");
        }
        for name in ["old", "gone/old", "stays/old", "stays/old.log", "data/old", "sub/cache/old"] {
            write(&to.join(name), "old");
        }
        rig.transfer(&json!({"exclude": way["exclude"]}), direction, "tree", "tree").has(changed(2, 0, 0));
        rig.transfer(&way, direction, "tree", "tree").has(changed(0, 0, 4));
        let names: Vec<_> = contents(to).into_keys().map(|name| name.display().to_string()).collect();
        assert_eq!(names.join(" "), "data data/old new stays stays/old.log sub sub/cache sub/cache/old sub/data");
        write(&from.join("sub/cache"), "a file, which the pattern is not for");
        let blocked = rig.transfer(&way, direction, "tree", "tree").fails("transfer_failed");
        blocked.mentions("transfer", "sub/cache: a folder is in its place");
        assert!(to.join("sub/cache/old").exists());
    }
}

#[test]
fn no_name_or_link_leads_outside_and_the_policy_holds_for_each_file() {
    let Some((sim, mut rig)) = shell("dash").map(|argv| behind(Wire::default(), argv)) else { return };
    let (way, deleting, home) = (json!({}), json!({"delete": true}), rig.home.path().to_owned());
    let (outside, theirs) = (home.join("outside"), sim.home().join("tree"));
    write(&outside.join("f"), "mine");
    let before = contents(&outside);

    // Links are planted, and then stand where the board has a folder and a file.
    rig.run(&format!("mkdir tree; ln -s {} tree/d; ln -s ../outside/f tree/f", outside.display())).gives("", 0);
    rig.transfer(&way, "pull", "in", "tree").has(changed(2, 0, 0));
    rig.transfer(&way, "pull", "in/", "tree/f").fails("invalid_argument");
    rig.run("rm tree/*; mkdir tree/d; echo theirs | tee tree/f >tree/d/f").gives("", 0);
    rig.transfer(&way, "pull", "in", "tree").fails("transfer_failed").mentions("transfer", "d: a link is in");
    rig.transfer(&way, "pull", "in/", "tree/d").fails("invalid_argument");
    rig.transfer(&deleting, "pull", "in", "tree").has(changed(2, 0, 1));
    // The same on the board.
    rig.run(&format!("rm -r tree/d; ln -s {} tree/d", outside.display())).gives("", 0);
    rig.transfer(&way, "push", "in", "tree").fails("transfer_failed").mentions("transfer", "d: a link is in");
    rig.transfer(&deleting, "push", "in", "tree").has(changed(2, 0, 1));
    assert_eq!(contents(&outside), before);

    for name in ["sub/AGENTS.md", ".git/hooks/x", "good"] {
        write(&theirs.join(name), "theirs");
    }
    for name in [".env", "d/boardhand.yaml"] {
        write(&home.join("in").join(name), "mine");
    }
    let pulled = rig.transfer(&deleting, "pull", "in", "tree").fails("transfer_failed");
    pulled.has(json!({"transfer": {"folder": {"failed": {"count": 4}, "created": {"names": ["good", "sub/"]}}}}));
    assert!(
        home.join("in/.env").exists() && home.join("in/d/boardhand.yaml").exists() && !home.join("in/.git").exists()
    );
    rig.transfer(&way, "push", "in", "copy").fails("transfer_failed").mentions("transfer", ".env: the policy");
    assert!(sim.home().join("copy/good").exists() && !sim.home().join("copy/.env").exists());
    let own = json!({"exclude": ["state", "in"]});
    rig.transfer(&own, "push", ".", "all").fails("transfer_failed").mentions("transfer", "lab.yaml: the policy");
    rig.transfer(&way, "push", theirs.to_str().unwrap(), "copy").fails("not_allowed");
    rig.transfer(&way, "pull", ".hidden", "tree").fails("not_allowed");

    // A board whose list names a file above the folder.
    fs::create_dir(sim.home().join("tools")).unwrap();
    write_program(&sim.home().join("tools/find"), "#!/bin/sh\nprintf '.\\0./../tree/good\\0'\n");
    rig.run("PATH=$HOME/tools:$PATH").gives("", 0);
    rig.transfer(&way, "pull", "new", "tree").fails("transfer_failed").mentions("error", "outside the folder");
    assert!(!home.join("tree").exists());
}
