//! An alias that git is given on its own command line, as in `git -c alias.up=push up`.

use super::folders::PossibleFolders;
use super::planner::Planner;
use super::syntax::Arg;
use super::unclear::plain_words;
use crate::command::options::widths;

impl Planner {
    /// Plans what the subcommand in `args` stands for, if it is such an alias.
    pub(super) fn git_alias(&mut self, args: &[Arg], here: &PossibleFolders) {
        let (mut settings, mut at) = (Vec::new(), 0);
        while let Some(option) = args.get(at).filter(|arg| arg.text.starts_with('-')) {
            let setting = args.get(at + 1).filter(|_| option.text == "-c");
            settings.extend(setting.and_then(|arg| Some((at, arg.text.split_once('=')?))));
            at += widths(Some("git"), Some(&option.text)).first().unwrap_or(&1);
        }
        let Some((options, [subcommand, rest @ ..])) = args.split_at_checked(at) else { return };
        let key = format!("alias.{}", subcommand.text);
        let alias = settings.into_iter().rfind(|(_, (name, _))| name.eq_ignore_ascii_case(&key));
        let Some((place, (_, value))) = alias else { return };
        if let Some(code) = value.strip_prefix('!') {
            let quoted = rest.iter().map(|arg| format!(" '{}'", arg.text.replace('\'', r"'\''")));
            // A shell runs it, at the top of whichever repository git finds.
            let line = Arg::new(code.to_owned() + &quoted.collect::<String>());
            self.line(&line, &PossibleFolders::unknown());
            return;
        }
        // The other options stay, since they may define an alias that this one names.
        let kept = options.iter().enumerate().filter(|(at, _)| !(place..place + 2).contains(at));
        let mut command = vec![Arg::new("git")];
        command.extend(kept.map(|(_, option)| option.clone()));
        command.extend(plain_words(value).map(Arg::new).chain(rest.iter().cloned()));
        self.run(&command, None, here);
    }
}
