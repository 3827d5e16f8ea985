"""Compares a component.xml, element by element, with files that Vivado wrote.

    compare.py component.xml REAL.xml...          the differences
    compare.py component.xml REAL.xml... --save   also rewrites layout.json from those files
    compare.py component.xml                      the differences from layout.json

A file is reduced to facts: each path of elements, each attribute, each value from a closed
vocabulary, and which of two sibling elements comes first.
"""

import argparse
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

LAYOUT = Path(__file__).with_name("layout.json")
PREFIXES = {
    "{http://www.spiritconsortium.org/XMLSchema/SPIRIT/1685-2009}": "",
    "{http://www.xilinx.com}": "xilinx:",
}
# Paths whose text is Vivado's vocabulary, where all other text is the author's choice.
VOCABULARY = re.compile(
    r"(view/(name|displayName|envIdentifier|language)|localName|viewNameRef|typeName|direction"
    r"|logicalPort/name|fileSet/name|[fF]ileType|usage|access|parameter/name|xilinx:taxonomy"
    r"|Level|definitionSource|@format|@resolve|Type@\w+|modifiedWriteValue)$"
)


def short(name: str) -> str:
    for namespace, prefix in PREFIXES.items():
        name = name.replace(namespace, prefix)
    return name


def facts(element: ElementTree.Element, path: str = "") -> Iterator[str]:
    texts = {path: element.text or ""}
    texts |= {f"{path}@{short(name)}": value for name, value in element.attrib.items()}
    for place, text in texts.items():
        yield place or "/"
        if VOCABULARY.search(place):
            yield f"{place} = {re.sub('^CHECKSUM_.*', 'CHECKSUM', text)}"
    names = dict.fromkeys(short(child.tag) for child in element)
    for first, second in itertools.combinations(names, 2):
        yield f"{path}/ {first} < {second}"
    for child in element:
        yield from facts(child, f"{path}/{short(child.tag)}")


def read(path: Path) -> set[str]:
    return set(facts(ElementTree.parse(path).getroot()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ours", type=Path)
    parser.add_argument("real", type=Path, nargs="*")
    parser.add_argument("--save", action="store_true")
    arguments = parser.parse_args()

    ours = read(arguments.ours)
    if arguments.real:
        files = len(arguments.real)
        counts = Counter(fact for path in arguments.real for fact in read(path))
    else:
        layout = json.loads(LAYOUT.read_text())
        files, counts = layout["files"], Counter(layout["facts"])
    usual = {
        fact
        for fact, count in counts.items()
        if count >= 0.9 * files and " < " not in fact
    }

    for fact in sorted(ours - counts.keys()):
        print(f"in none of {files}: {fact}")
    for fact in sorted(usual - ours):
        print(f"missing, in {counts[fact]} of {files}: {fact}")
    if arguments.save:
        kept = {fact: counts[fact] for fact in sorted(usual | ours & counts.keys())}
        LAYOUT.write_text(json.dumps({"files": files, "facts": kept}, indent=0) + "\n")


if __name__ == "__main__":
    main()
