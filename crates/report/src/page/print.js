// What print.css cannot do: a canvas has to be drawn again for paper, and a wide table measured.

/** A4 and Letter both have this much between print.css's margins. */
const PAPER_WIDTH = 700;

/** @param {(width?: number) => void} redraw */
export function preparePrinting(redraw) {
  const { classList } = document.documentElement;
  addEventListener("beforeprint", () => {
    classList.add("printing");
    redraw(PAPER_WIDTH);
    for (const table of document.querySelectorAll("table")) {
      table.style.width = "min-content";
      table.style.setProperty("--fit", String(Math.min(1, (PAPER_WIDTH - 20) / table.offsetWidth)));
      table.style.removeProperty("width");
    }
  });
  addEventListener("afterprint", () => {
    classList.remove("printing");
    redraw();
  });
}
