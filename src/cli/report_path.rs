//! The placeholders in the name of a report, which give each rank of a job its own file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::error::CommandError;

/// Replaces `%p`, `%q{VARIABLE}` and `%%`. Any other `%` stands for itself.
pub fn expand(path: &Path, variable: impl Fn(&OsStr) -> Option<OsString>) -> Result<PathBuf, CommandError> {
    let bad = |problem: &str| CommandError::Failed(format!("--report {}: {problem}", path.display()));
    let mut expanded = Vec::new();
    let mut rest = path.as_os_str().as_bytes();
    loop {
        rest = match rest {
            [] => return Ok(OsString::from_vec(expanded).into()),
            [b'%', b'p', after @ ..] => {
                expanded.extend(std::process::id().to_string().bytes());
                after
            }
            [b'%', b'q', after @ ..] => {
                let end = after.iter().position(|&byte| byte == b'}').filter(|&end| end > 1 && after[0] == b'{');
                let end = end.ok_or_else(|| bad("`%q` needs a variable's name in braces, as in `%q{PMI_RANK}`"))?;
                let name = OsStr::from_bytes(&after[1..end]);
                // Without a value, all ranks would write to one file.
                let value = variable(name).filter(|value| !value.is_empty());
                let unset = || bad(&format!("the variable `{}` is not set, or is empty", name.display()));
                expanded.extend(value.ok_or_else(unset)?.as_bytes());
                &after[end + 1..]
            }
            [b'%', b'%', after @ ..] => {
                expanded.push(b'%');
                after
            }
            [byte, after @ ..] => {
                expanded.push(*byte);
                after
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn placeholders_are_replaced_once_and_mistakes_are_named() {
        let expanded = |path: &str| match expand(path.as_ref(), |name| (name == "RANK").then(|| "%p7".into())) {
            Ok(path) => path.display().to_string(),
            Err(error) => error.to_string(),
        };
        assert_eq!(expanded("a-%q{RANK}.%p.%%p.5%"), format!("a-%p7.{}.%p.5%", std::process::id()));
        assert_eq!(expanded("%q{SIZE}"), "--report %q{SIZE}: the variable `SIZE` is not set, or is empty");
        for mistyped in ["%q", "%q{", "%q{}", "%qRANK}"] {
            assert!(expanded(mistyped).contains("needs a variable's name"), "{mistyped}");
        }
    }
}
