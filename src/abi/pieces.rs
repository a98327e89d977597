//! Stores a document of any length in a module's `OpString`s, each of which is `PREFIX VERSION NUMBER/COUNT TEXT`.

/// With its header, a piece stays below SPIR-V's universal limit of 65,535 characters in a string.
pub const PIECE_BYTES: usize = 65_000;

/// One kind of document.
pub struct Pieces {
    /// It ends in a space.
    pub prefix: &'static str,
    pub version: u32,
}

pub enum BadPieces {
    /// The document is of this other version.
    Version(u32),
    Damaged(&'static str),
}

struct Piece<'t> {
    number: usize,
    count: usize,
    text: &'t str,
}

impl Pieces {
    pub fn has(&self, string: &str) -> bool {
        string.starts_with(self.prefix)
    }

    /// Pieces are numbered from 1.
    pub fn piece(&self, number: usize, count: usize, text: &str) -> String {
        format!("{}{} {number}/{count} {text}", self.prefix, self.version)
    }

    /// Puts together the documents of this kind. A linked module has one for each part.
    pub fn documents(&self, strings: impl Iterator<Item = String>) -> Result<Vec<String>, BadPieces> {
        let mut documents = Vec::new();
        let mut document = String::new();
        let mut expected = 1;
        for string in strings {
            let Some(rest) = string.strip_prefix(self.prefix) else { continue };
            let Piece { number, count, text } = self.parse(rest)?;
            if number != expected {
                return Err(BadPieces::Damaged("a part is missing"));
            }
            document.push_str(text);
            expected += 1;
            if number == count {
                documents.push(std::mem::take(&mut document));
                expected = 1;
            }
        }
        if expected == 1 { Ok(documents) } else { Err(BadPieces::Damaged("its last part is missing")) }
    }

    fn parse<'t>(&self, string: &'t str) -> Result<Piece<'t>, BadPieces> {
        let unreadable = || BadPieces::Damaged("a part has no header");
        let (version, rest) = string.split_once(' ').ok_or_else(unreadable)?;
        let version: u32 = version.parse().map_err(|_| unreadable())?;
        if version != self.version {
            return Err(BadPieces::Version(version));
        }
        let (position, text) = rest.split_once(' ').ok_or_else(unreadable)?;
        let (number, count) = position.split_once('/').ok_or_else(unreadable)?;
        Ok(Piece {
            number: number.parse().map_err(|_| unreadable())?,
            count: count.parse().map_err(|_| unreadable())?,
            text,
        })
    }
}
