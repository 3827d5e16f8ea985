//! A tree of elements in the two namespaces of Vivado's IP-XACT.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

pub struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    text: Option<String>,
    children: Vec<Element>,
}

/// A name without a prefix is IP-XACT's own.
fn qualified(name: &str) -> String {
    if name.contains(':') { name.into() } else { format!("spirit:{name}") }
}

pub fn node(name: &str, children: impl IntoIterator<Item = Element>) -> Element {
    let children = children.into_iter().collect();
    Element { name: qualified(name), attributes: Vec::new(), text: None, children }
}

pub fn leaf(name: &str, text: impl ToString) -> Element {
    Element { text: Some(text.to_string()), ..node(name, []) }
}

impl Element {
    pub fn with(mut self, attribute: &str, value: impl ToString) -> Self {
        self.attributes.push((qualified(attribute), value.to_string()));
        self
    }

    pub fn and(mut self, children: impl IntoIterator<Item = Element>) -> Self {
        self.children.extend(children);
        self
    }

    pub fn document(&self) -> io::Result<String> {
        let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        self.write(&mut writer)?;
        Ok(String::from_utf8(writer.into_inner()).map_err(io::Error::other)? + "\n")
    }

    fn write(&self, writer: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let attributes = self.attributes.iter().map(|(name, value)| (&**name, &**value));
        let element = writer.create_element(&self.name).with_attributes(attributes);
        match (&self.text, self.children.as_slice()) {
            (Some(text), _) => element.write_text_content(BytesText::new(text)),
            (None, []) => element.write_empty(),
            (None, children) => element.write_inner_content(|writer| {
                children.iter().try_for_each(|child| child.write(writer))
            }),
        }
        .map(drop)
    }
}
