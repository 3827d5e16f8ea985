//! Replacing hdlgen's files in a design folder, all or none, and nobody else's.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use network::{Diagnostic, Diagnostics};
use serde::{Deserialize, Serialize};

use super::format;
use crate::files::{self, cannot, digest};
use crate::{Result, refuse};

const MANIFEST: &str = "manifest.json";

/// Each file's text, by its path within the folder.
pub type Contents = BTreeMap<String, String>;

/// The SHA-256 of each file as hdlgen wrote it.
#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    sha256: BTreeMap<String, String>,
}

impl Manifest {
    fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(MANIFEST);
        if !path.exists() {
            return Ok(None);
        }
        let manifest: Self = format::read(&path, "move it away, or choose another output folder")?;
        let is_inside = |name: &&String| {
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
        };
        match manifest.sha256.keys().find(|name| !is_inside(name)) {
            Some(name) => refuse(
                format!("{} lists {name}, which is outside the folder", path.display()),
                "choose another output folder",
            ),
            None => Ok(Some(manifest)),
        }
    }
}

/// Replaces all that hdlgen wrote in the folder before.
pub fn write(folder: &Path, contents: Contents) -> Result<()> {
    update(folder, contents, false)
}

/// As `write`, but hdlgen's other files stay.
pub fn add(folder: &Path, contents: BTreeMap<String, Vec<u8>>) -> Result<()> {
    update(folder, contents, true)
}

/// Refuses now what `add` would refuse later, for files whose contents are not known yet.
pub fn claim(folder: &Path, names: impl Iterator<Item = String>) -> Result<()> {
    let new = Manifest { sha256: names.map(|name| (name, String::new())).collect() };
    replaceable(folder, &Manifest::read(folder)?.unwrap_or_default(), &new).map(drop)
}

/// A file's contents, if it is there as hdlgen wrote it.
pub fn read_intact(folder: &Path, name: &str) -> Result<Option<Vec<u8>>> {
    let written = Manifest::read(folder)?.and_then(|mut manifest| manifest.sha256.remove(name));
    Ok(fs::read(folder.join(name)).ok().filter(|contents| Some(digest(contents)) == written))
}

fn update<T: AsRef<[u8]> + From<String>>(
    folder: &Path,
    mut contents: BTreeMap<String, T>,
    keeps_others: bool,
) -> Result<()> {
    if folder.is_file() {
        return refuse(
            format!("{} is a file, and a design is a folder", folder.display()),
            "choose another output",
        );
    }
    let sha256 = contents.iter().map(|(name, text)| (name.clone(), digest(text))).collect();
    let mut new = Manifest { sha256 };
    let old = Manifest::read(folder)?;
    let mut outgoing = Vec::from_iter(old.as_ref().map(|_| MANIFEST.to_owned()));
    let mut old = old.unwrap_or_default();
    let kept = old.sha256.extract_if(.., |name, _| keeps_others && !contents.contains_key(name));
    let kept = Vec::from_iter(kept);
    outgoing.extend(replaceable(folder, &old, &new)?);
    new.sha256.extend(kept);
    contents.insert(MANIFEST.into(), format::pretty(&new)?.into());

    let stage = files::scratch_in(folder)?;
    let mut moves = Vec::new();
    for (index, name) in outgoing.iter().enumerate() {
        moves.push((folder.join(name), stage.path().join(format!("old{index}"))));
    }
    for (index, (name, text)) in contents.iter().enumerate() {
        let staged = stage.path().join(format!("new{index}"));
        files::write(&staged, text)?;
        moves.push((staged, folder.join(name)));
    }
    move_all(&moves)?;
    // Only an empty folder can be removed.
    let parents = outgoing.iter().flat_map(|name| Path::new(name).ancestors().skip(1));
    parents.filter(|it| *it != Path::new("")).for_each(|it| drop(fs::remove_dir(folder.join(it))));
    Ok(())
}

/// The files that are in the way or out of date, provided that removing them loses nobody's work.
fn replaceable(folder: &Path, old: &Manifest, new: &Manifest) -> Result<Vec<String>> {
    let (mut outgoing, mut conflicts) = (Vec::new(), Vec::new());
    let stale = old.sha256.keys().filter(|name| !new.sha256.contains_key(*name));
    for name in new.sha256.keys().chain(stale) {
        let path = folder.join(name);
        let found = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            contents => digest(contents.map_err(cannot("replace", &path))?),
        };
        let (before, after) = (old.sha256.get(name), new.sha256.get(name));
        if [before, after].contains(&Some(&found)) {
            outgoing.push(name.clone());
        } else if after.is_some() {
            let history = match before {
                Some(_) => "has been edited since hdlgen wrote it",
                None => "was not written by hdlgen",
            };
            conflicts.push(Diagnostic::new(
                format!("{} {history}, and would be overwritten", path.display()),
                "move or delete it, or choose another output folder",
            ));
        }
    }
    if conflicts.is_empty() { Ok(outgoing) } else { Err(Diagnostics(conflicts)) }
}

/// Undoes the earlier moves if one fails.
fn move_all(moves: &[(PathBuf, PathBuf)]) -> Result<()> {
    for (done, (from, to)) in moves.iter().enumerate() {
        if let Err(error) =
            fs::create_dir_all(files::parent(to)).and_then(|()| fs::rename(from, to))
        {
            for (from, to) in moves[..done].iter().rev() {
                fs::rename(to, from).map_err(cannot("restore", from))?;
            }
            return Err(cannot("write", to)(error));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(files: &[(&str, &str)]) -> Contents {
        files.iter().map(|&(name, text)| (name.into(), text.into())).collect()
    }

    #[test]
    fn a_stale_file_goes_unless_it_was_edited() {
        let folder = tempfile::tempdir().unwrap();
        let text = |name| fs::read_to_string(folder.path().join(name)).ok();
        write(folder.path(), contents(&[("rtl/a", "1"), ("rtl/b", "1"), ("c", "1")])).unwrap();
        fs::write(folder.path().join("rtl/b"), "mine").unwrap();
        write(folder.path(), contents(&[("c", "2")])).unwrap();
        assert_eq!(
            ["rtl/a", "rtl/b", "c"].map(text),
            [None, Some("mine".into()), Some("2".into())]
        );
    }

    #[test]
    fn a_failure_among_the_renames_restores_the_old_files() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), contents(&[("a", "old")])).unwrap();
        let manifest = fs::read(folder.path().join(MANIFEST)).unwrap();
        write(folder.path(), contents(&[("a", "new"), ("z", ""), ("z/under-a-file", "")]))
            .unwrap_err();
        assert_eq!(fs::read_to_string(folder.path().join("a")).unwrap(), "old");
        assert_eq!(fs::read(folder.path().join(MANIFEST)).unwrap(), manifest);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_manifest_cannot_reach_outside_its_folder() {
        let root = tempfile::tempdir().unwrap();
        let (folder, outside) = (root.path().join("design"), root.path().join("notes"));
        fs::write(&outside, "mine").unwrap();
        let manifest = Manifest { sha256: [("../notes".into(), digest("mine"))].into() };
        files::write(&folder.join(MANIFEST), format::pretty(&manifest).unwrap()).unwrap();
        write(&folder, Contents::new()).unwrap_err();
        assert!(outside.exists());
    }
}
