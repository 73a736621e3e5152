//! `boardhand init`, `uninstall` and `config`.

use std::{
    env,
    path::{self, Path, PathBuf},
};

use boardhand_api::{
    Code, Error,
    text::{one_line, word},
};
use boardhand_compat::config::SetName;
use boardhand_config::{Environment, Setting, Source};
use boardhand_lab::person::setup;
use boardhand_setup::{
    Client, Init, Launch, Outcome, Step, Uninstall, WORKSPACE_FOLDER, is_in_npx_cache, program_name, project_of,
};
use clap::Args;

use super::context::{Cli, FAILED, ServerFlags, show};
use crate::stderr::tell;

/// The folder, and the clients in it.
#[derive(Args)]
pub struct Place {
    /// The project's folder
    #[arg(short, long, value_name = "FOLDER", default_value = ".")]
    target: PathBuf,
    /// Only these of claude, opencode, codex, vscode and cursor
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    client: Vec<Client>,
    /// The same as --client claude
    #[arg(long, conflicts_with_all = ["client", "opencode_only"])]
    claude_only: bool,
    /// The same as --client opencode
    #[arg(long, conflicts_with = "client")]
    opencode_only: bool,
    /// Also a server entry or skill that you have edited; never your config
    #[arg(short, long)]
    force: bool,
}

impl Place {
    fn clients(&self) -> Vec<Client> {
        match self.client.as_slice() {
            _ if self.claude_only => vec![Client::Claude],
            _ if self.opencode_only => vec![Client::OpenCode],
            [] => Client::ALL.into(),
            named => named.into(),
        }
    }
}

pub(super) fn init(cli: &Cli, place: &Place, board: Option<String>) -> Result<u8, Error> {
    let ServerFlags { config, yaml, tools, allow, web, token_file } = &cli.flags;
    let mut args = Vec::new();
    if let Some(config) = config.as_ref().or(yaml.as_ref()) {
        // The clients would start a server that can do nothing.
        cli.lab.config_warnings()?;
        let flag = if yaml.is_some() { "--yaml" } else { "--config" };
        args.extend([flag.to_owned(), as_seen_from(&place.target, config)]);
    }
    for (flag, words) in [("--tools", &Vec::from_iter(tools.iter().map(word))), ("--allow", allow)] {
        args.extend([flag.to_owned(), words.join(",")].into_iter().filter(|_| !words.is_empty()));
    }
    args.extend(web.map(|port| if port == 0 { "--web".into() } else { format!("--web={port}") }));
    args.extend(token_file.iter().flat_map(|file| ["--token-file".into(), as_seen_from(&place.target, file)]));
    let init = Init {
        clients: place.clients(),
        launch: Launch { program: own_program()?, args },
        writes_config: config.is_none(),
        writes_skill: tools.is_empty() || tools.contains(&SetName::Native),
        board,
        force: place.force,
    };
    let steps = setup::init(&cli.lab, &place.target, &init)?;
    let exit_code = report(cli, &steps);
    if exit_code == 0 && !cli.is_json && steps.iter().any(|step| step.outcome == Outcome::Created) {
        tell("Next: describe your board in the config, and start your client in that folder.");
    }
    Ok(exit_code)
}

pub(super) fn uninstall(cli: &Cli, place: &Place) -> Result<u8, Error> {
    let steps = setup::uninstall(&place.target, &Uninstall { clients: place.clients(), force: place.force })?;
    if steps.is_empty() && !cli.is_json {
        tell(format_args!("Nothing to remove: init has no record of that in {}.", place.target.display()));
    }
    Ok(report(cli, &steps))
}

fn report(cli: &Cli, steps: &[Step]) -> u8 {
    if cli.is_json {
        show(format_args!("{}\n", serde_json::json!({"steps": steps})));
    }
    for Step { path, outcome, detail } in steps.iter().filter(|_| !cli.is_json) {
        let detail = detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        let line = one_line(format!("{:9} {path}{detail}", word(outcome)));
        if *outcome == Outcome::Failed { tell(line) } else { _ = show(line + "\n") }
    }
    if steps.iter().any(|step| step.outcome == Outcome::Failed) { FAILED } else { 0 }
}

pub(super) fn show_config(cli: &Cli, board: Option<&str>) -> Result<u8, Error> {
    let resolved = setup::resolved_config(&cli.lab, board)?;
    if cli.is_json {
        show(format_args!("{}\n", serde_json::json!(resolved)));
        return Ok(0);
    }
    resolved.warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    let head = format!("# {}", resolved.path.as_deref().unwrap_or("no config file"));
    show(String::from_iter([head].into_iter().chain(resolved.settings.iter().map(line)).map(|line| line + "\n")));
    Ok(0)
}

fn line(Setting { key, value, source, variable, in_force }: &Setting) -> String {
    let remark = match (source, variable) {
        _ if !in_force => "  # not in force".to_owned(),
        (Source::Default, _) => "  # default".to_owned(),
        (_, Some(variable)) => format!("  # from {variable}"),
        _ => String::new(),
    };
    let is_plain = !value.is_empty() && value.trim() == value && !value.contains(char::is_control);
    one_line(if is_plain { format!("{key}: {value}{remark}") } else { format!("{key}: {value:?}{remark}") })
}

/// Goes to the folder that `--cwd` and `--project-of` name.
pub fn enter_folder(cwd: Option<PathBuf>, client: Option<Client>) -> Result<(), String> {
    let enter = |folder: &Path| {
        env::set_current_dir(folder).map_err(|error| format!("cannot work in {}: {error}", folder.display()))
    };
    cwd.filter(|cwd| cwd.as_os_str() != WORKSPACE_FOLDER).as_deref().map_or(Ok(()), enter)?;
    let Some(client) = client else { return Ok(()) };
    let Environment { cwd, home, .. } = Environment::of_process();
    project_of(client, &cwd, home.as_deref()).map_or(Ok(()), enter)
}

fn own_program() -> Result<String, Error> {
    let own = env::current_exe()
        .map_err(|error| Error::new(Code::Io, format!("cannot find boardhand's own file: {error}")))?;
    if is_in_npx_cache(&own) {
        tell(
            "warning: the entries name a file in npx's cache, which npm may delete. \
             Install boardhand with `npm install -g`, and run init again.",
        );
    }
    Ok(program_name(&own, &env::var_os("PATH").unwrap_or_default()))
}

/// Relative if `file` is below `folder`, with the separator that every system takes; and else absolute.
fn as_seen_from(folder: &Path, file: &Path) -> String {
    let [folder, file] = [folder, file].map(|path| path::absolute(path).unwrap_or_else(|_| path.into()));
    match file.strip_prefix(folder) {
        Ok(below) => below.display().to_string().replace(path::MAIN_SEPARATOR, "/"),
        Err(_) => file.display().to_string(),
    }
}

pub(super) fn trust(cli: &Cli, host_key: Option<(String, u16)>) -> Result<u8, Error> {
    let Some((host, port)) = host_key else {
        show(format_args!("Trusted {}\n", setup::trust_config(&cli.lab)?.display()));
        return Ok(0);
    };
    let news = if setup::forget_host_key(&cli.lab, &host, port)? { "Forgot the key" } else { "There was no key" };
    show(format_args!("{news} of {host} port {port}. The next that it shows will be trusted.\n"));
    Ok(0)
}
