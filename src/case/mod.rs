//! The description of one launch, and the comment header of a case file that holds it.

mod argument;
mod launched;
mod scalar;

use std::str::FromStr;

use crate::monitor::Error;
pub use argument::Argument;
pub use launched::{Launched, device_number};
pub use scalar::Scalar;

#[derive(Debug, Default, PartialEq)]
pub struct Case {
    pub kernel: Option<String>,
    pub global: Option<Sizes>,
    pub local: Option<Sizes>,
    pub arguments: Vec<Argument>,
    /// A shader's specialisation constants.
    pub constants: Vec<Constant>,
    /// The OpenCL C version, such as `CL2.0`.
    pub standard: Option<String>,
}

/// One to three positive numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Sizes(pub Vec<usize>);

impl FromStr for Sizes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = text.split([',', ' ', '\t']).filter(|word| !word.is_empty());
        let sizes = words.map(argument::positive).collect::<Result<Vec<_>, _>>()?;
        match sizes.len() {
            1..=3 => Ok(Sizes(sizes)),
            found => Err(format!("expected 1 to 3 sizes, found {found}")),
        }
    }
}

/// `ID TYPE VALUE`
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    pub id: u32,
    pub bytes: Vec<u8>,
}

impl FromStr for Constant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (id, value) = text.trim().split_once(char::is_whitespace).unwrap_or_default();
        match (id.parse(), value.parse()?) {
            (Ok(id), Argument::Value { bytes, .. }) => Ok(Self { id, bytes }),
            _ => Err("expected `ID TYPE VALUE`".into()),
        }
    }
}

impl Case {
    /// Reads the `// key: value` lines in the first block of comments, and skips other keys and
    /// prose. An error comes with its line number.
    pub fn from_header(source: &str) -> Result<Case, (usize, String)> {
        let mut case = Case::default();
        let lines = source.trim_start_matches('\u{feff}').lines().map(str::trim);
        for (line, number) in lines.zip(1..).skip_while(|(line, _)| line.is_empty()) {
            let Some(comment) = line.strip_prefix("//") else { break };
            if let Some((key, value)) = comment.split_once(':') {
                let key = key.trim();
                case.set(key, value.trim()).map_err(|why| (number, format!("{key}: {why}")))?;
            }
        }
        Ok(case)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let repeated = match key {
            "kernel" => self.kernel.replace(value.to_owned()).is_some(),
            "std" => self.standard.replace(value.to_owned()).is_some(),
            "global" => self.global.replace(value.parse()?).is_some(),
            "local" => self.local.replace(value.parse()?).is_some(),
            "arg" => {
                self.arguments.push(value.parse()?);
                false
            }
            "constant" => {
                self.constants.push(value.parse()?);
                false
            }
            _ => false,
        };
        if repeated { Err("given twice".into()) } else { Ok(()) }
    }

    pub fn global_size(&self) -> Result<&[usize], Error> {
        let missing = || {
            Error::Unsuitable("the global size is missing; give --global, or a `// global:` line in the case".into())
        };
        Ok(&self.global.as_ref().ok_or_else(missing)?.0)
    }

    /// Takes from `header` whatever this case leaves open.
    pub fn or(mut self, header: Case) -> Case {
        let is_open = |constant: &Constant| self.constants.iter().all(|own| own.id != constant.id);
        let open: Vec<_> = header.constants.into_iter().filter(is_open).collect();
        self.constants.extend(open);
        Case {
            kernel: self.kernel.or(header.kernel),
            global: self.global.or(header.global),
            local: self.local.or(header.local),
            arguments: if self.arguments.is_empty() { header.arguments } else { self.arguments },
            constants: self.constants,
            standard: self.standard.or(header.standard),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn a_header_survives_any_editor() {
        let tidy = Case::from_header("// kernel: k\n// global: 8 2\n// arg: buffer int 4 1,2\n").unwrap();
        let untidy = "\u{feff}\r\n //kernel :  k \r\n// expect: clean\r\n//\tglobal: 8,\t2\r\n\
                      // Some prose.\r\n// arg:  buffer  int 4 1, 2\r\n\r\n// local: is only prose here\r\n";
        assert_eq!(tidy.global, Some(Sizes(vec![8, 2])));
        assert_eq!(Case::from_header(untidy), Ok(tidy));
    }

    #[test]
    fn an_error_names_its_line() {
        for (line, why) in [
            ("global: 0", "global: `0` is not a positive whole number"),
            ("local: 1 1 1 1", "local: expected 1 to 3 sizes, found 4"),
            ("kernel: other", "kernel: given twice"),
            ("arg: local", "arg: expected `local BYTES`"),
            ("arg: buffer int 4 ioat", "arg: `ioat` is not a value of type int"),
        ] {
            assert_eq!(Case::from_header(&format!("// kernel: k\n// {line}\n")), Err((2, why.into())));
        }
    }
}
