"""A page object that reads a report through its DOM and operates it as a user does."""

import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

NODE_SCRIPT = """circles => circles.map(circle => [
  +circle.dataset.node, ...["cx", "cy", "r"].map(name => +circle.getAttribute(name))
])"""
LABEL_SCRIPT = """texts => texts.map(text => {
  const {x, y, width, height} = text.getBBox();
  const leader = text.closest(".labels").querySelector(`path[data-node="${text.dataset.node}"]`);
  return [text.textContent, x, y, x + width, y + height, leader !== null];
})"""
EDGE_SCRIPT = """(paths, count) => paths.map(path => [
  ...path.dataset.edge.split(" ").map(Number),
  +path.getAttribute("stroke-width"),
  path.getAttribute("stroke"),
  path.hasAttribute("stroke-dasharray"),
  Array.from({length: count}, (_, index) => {
    const {x, y} = path.getPointAtLength(path.getTotalLength() * index / (count - 1));
    return [x, y];
  }),
])"""


class ReportPage:
    def __init__(self, page):
        self.page = page
        self.names = json.loads(page.text_content("#data"))["names"]

    def wait_for_render(self):
        self.page.evaluate(
            "new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))"
        )

    def get_figure(self, index=0):
        self.wait_for_render()
        return self.page.locator("figure").nth(index)

    def get_caption(self, index=0):
        return self.get_figure(index).locator(".caption").inner_text()

    def get_legend(self, index=0):
        return self.get_figure(index).locator(".legend span").all_inner_texts()

    def get_frame(self, index=0):
        return self.get_figure(index).locator(".network").bounding_box()

    def get_nodes(self, index=0):
        """Return the foreground nodes' centres and radii, in pixels from the frame's corner."""
        rows = self.get_figure(index).locator(".foreground circle").evaluate_all(NODE_SCRIPT)
        rows = [(self.names[node], *geometry) for node, *geometry in rows]
        return pd.DataFrame(rows, columns=["name", "x", "y", "radius"]).set_index("name")

    def get_labels(self, index=0):
        rows = self.get_figure(index).locator(".labels text").evaluate_all(LABEL_SCRIPT)
        columns = ["name", "left", "top", "right", "bottom", "has_leader"]
        return pd.DataFrame(rows, columns=columns).set_index("name")

    def get_edges(self, index=0, sample_count=2):
        paths = self.get_figure(index).locator(".foreground .edges path")
        rows = [
            (self.names[source], self.names[target], *style, np.array(points))
            for source, target, *style, points in paths.evaluate_all(EDGE_SCRIPT, sample_count)
        ]
        columns = ["source", "target", "width", "colour", "is_dashed", "points"]
        return pd.DataFrame(rows, columns=columns)

    def show_table(self, title):
        self.page.get_by_role("button", name=title, exact=True).click()

    def get_table(self):
        """Return the active table's visible cells, as text."""
        script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        header, *rows = self.page.locator(".table.active tr").evaluate_all(script)
        return pd.DataFrame(rows, columns=header)

    def sort_table(self, column):
        self.page.click(f".table.active th button:text-is('{column}')")

    def locate_node(self, name, index=0):
        """Return a node's centre in page coordinates."""
        frame, node = self.get_frame(index), self.get_nodes(index).loc[name]
        return np.array([frame["x"] + node.x, frame["y"] + node.y])

    def drag_mouse(self, start, shift):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*np.add(start, shift), steps=4)
        self.page.mouse.up()

    def dispatch_touch_drag(self, starts, shifts):
        session = self.page.context.new_cdp_session(self.page)
        for step, share in enumerate(np.linspace(0, 1, 8)):
            positions = (np.array(starts) + share * np.array(shifts)).tolist()
            points = [{"x": x, "y": y, "id": index} for index, (x, y) in enumerate(positions)]
            event = {"type": "touchMove" if step else "touchStart", "touchPoints": points}
            session.send("Input.dispatchTouchEvent", event)
            self.wait_for_render()
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def download_file(self, selector):
        with self.page.expect_download() as download:
            self.page.click(selector)
        return Path(download.value.path())

    def download_table(self):
        return pd.read_csv(self.download_file(".table.active .save-csv"))

    def download_svg(self, index=0):
        return ElementTree.parse(self.download_file(f".save-svg >> nth={index}")).getroot()

    def extract_pdf_text(self):
        """Print to PDF, and return its text with each run of white space as one space."""
        if (executable := shutil.which("pdftotext")) is None:
            pytest.skip("pdftotext is not on the PATH")
        command = [executable, "-raw", "-", "-"]
        output = subprocess.run(command, input=self.page.pdf(), capture_output=True, check=True)
        return " ".join(output.stdout.decode().split())


def list_pairs(table):
    return [*zip(table.source, table.target, strict=True)]


def get_svg_text(root):
    return " ".join(root.itertext())
