//! A node's attributes. An operator reaches its inputs only through `finish`, which refuses any
//! attribute that it has not read, so none can be ignored by oversight.

use std::path::Path;

use itertools::Itertools;

use super::call::Call;
use super::constant::Constant;
use super::proto::{Attribute, AttributeType};
use super::value::{Imported, Value};
use crate::Diagnostic;

pub struct Attributes<'c, 'm> {
    call: &'c mut Call<'m>,
    unread: Vec<&'m Attribute>,
    folder: Option<&'m Path>,
}

type Read<T> = Result<Option<T>, Diagnostic>;

impl<'c, 'm> Attributes<'c, 'm> {
    pub fn new(call: &'c mut Call<'m>, folder: Option<&'m Path>) -> Self {
        Self { unread: call.node.attribute.iter().collect(), call, folder }
    }

    pub fn int(&mut self, name: &str) -> Read<i64> {
        Ok(self.take(name, AttributeType::Int)?.map(Attribute::i))
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool, Diagnostic> {
        match self.int(name)? {
            None => Ok(default),
            Some(value @ (0 | 1)) => Ok(value == 1),
            Some(value) => Err(unsupported(name, value, "0 or 1")),
        }
    }

    pub fn ints(&mut self, name: &str) -> Read<Vec<i64>> {
        Ok(self.take(name, AttributeType::Ints)?.map(|attribute| attribute.ints.clone()))
    }

    pub fn float(&mut self, name: &str) -> Read<f64> {
        Ok(self.take(name, AttributeType::Float)?.map(|attribute| attribute.f().into()))
    }

    pub fn floats(&mut self, name: &str) -> Read<Vec<f64>> {
        let attribute = self.take(name, AttributeType::Floats)?;
        Ok(attribute.map(|attribute| attribute.floats.iter().map(|&x| x.into()).collect()))
    }

    pub fn text(&mut self, name: &str) -> Read<String> {
        let attribute = self.take(name, AttributeType::String)?;
        Ok(attribute.map(|attribute| String::from_utf8_lossy(attribute.s()).into_owned()))
    }

    pub fn texts(&mut self, name: &str) -> Read<Vec<String>> {
        let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
        let attribute = self.take(name, AttributeType::Strings)?;
        Ok(attribute.map(|attribute| attribute.strings.iter().map(text).collect()))
    }

    /// An integer that counts something, and so is positive.
    pub fn count(&mut self, name: &str) -> Read<usize> {
        let count = |value: i64| {
            let count = usize::try_from(value).ok().filter(|&count| count > 0);
            count.ok_or_else(|| unsupported(name, value, "a positive number"))
        };
        self.int(name)?.map(count).transpose()
    }

    /// One of several words, in any case.
    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Read<T> {
        let Some(word) = self.text(name)? else { return Ok(None) };
        match choices.iter().find(|(choice, _)| choice.eq_ignore_ascii_case(&word)) {
            Some(&(_, value)) => Ok(Some(value)),
            None => Err(unsupported(name, word, &choices.iter().map(|pair| pair.0).join(", "))),
        }
    }

    pub fn tensor(&mut self, name: &str) -> Read<Constant> {
        let tensor = self.take(name, AttributeType::Tensor)?.and_then(|x| x.t.as_ref());
        tensor.map(|tensor| Constant::decode(tensor, self.folder)).transpose()
    }

    /// Refuses every value of an integer attribute but one.
    pub fn require(&mut self, name: &str, supported: i64) -> Result<(), Diagnostic> {
        match self.int(name)? {
            Some(value) if value != supported => {
                Err(unsupported(name, value, &supported.to_string()))
            }
            _ => Ok(()),
        }
    }

    /// Accepts attributes that cannot change the result of inference.
    pub fn irrelevant(&mut self, names: &[&str]) {
        self.unread.retain(|attribute| !names.contains(&attribute.name.as_str()));
    }

    /// How many inputs the node lists, for operators whose versions differ in that.
    pub fn arity(&self) -> usize {
        self.call.arity()
    }

    /// Of the standard domain, for operators whose versions differ in their defaults.
    pub fn opset(&self) -> i64 {
        self.call.opset
    }

    pub fn operator(&self) -> &'m str {
        &self.call.node.op_type
    }

    /// Reads attributes, and leaves them to be read again.
    pub fn peek<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let unread = self.unread.clone();
        let value = read(self);
        self.unread = unread;
        value
    }

    /// The inputs, for an operator that prepares them and then calls `delegate`.
    pub fn prepare(&mut self) -> &mut Call<'m> {
        self.call
    }

    /// Leaves the unread attributes to another operator's importer.
    pub fn delegate(
        &mut self,
        import: impl FnOnce(Attributes) -> Imported,
    ) -> Imported<(Value, &mut Call<'m>)> {
        let unread = std::mem::take(&mut self.unread);
        Ok((import(Attributes { call: self.call, unread, folder: self.folder })?, self.call))
    }

    pub fn finish(self) -> Result<&'c mut Call<'m>, Diagnostic> {
        if self.unread.is_empty() {
            return Ok(self.call);
        }
        let names = self.unread.iter().map(|attribute| format!("{:?}", attribute.name)).join(", ");
        Err(Diagnostic::new(
            format!("{} with the attribute {names} is not supported", self.call.node.op_type),
            "export the model without it, with opset 7 or later",
        ))
    }

    fn take(&mut self, name: &str, kind: AttributeType) -> Read<&'m Attribute> {
        let Some(index) = self.unread.iter().position(|attribute| attribute.name == name) else {
            return Ok(None);
        };
        let attribute = self.unread.remove(index);
        if attribute.r#type() != kind {
            return Err(Diagnostic::new(
                format!("the attribute {name:?} is not of type {kind:?}"),
                "export the model again",
            ));
        }
        Ok(Some(attribute))
    }
}

pub fn unsupported(name: &str, value: impl std::fmt::Debug, supported: &str) -> Diagnostic {
    Diagnostic::new(format!("{name} = {value:?} is not supported"), format!("use {supported}"))
}

pub fn missing(name: &str) -> Diagnostic {
    Diagnostic::new(format!("it lacks its {name}"), "the file is damaged; export the model again")
}
