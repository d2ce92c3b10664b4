export const MIXED_LIST = ["שלום עולם", 1, 2, "مرحبا", 3];

/** The digits of a one-line element, from left to right on the screen. */
export const digitsAsDrawn = (locator) =>
  locator.evaluate((element) => {
    const digits = [...element.childNodes].flatMap((node) =>
      [...node.textContent.matchAll(/\d/g)].map((digit) => {
        const range = document.createRange();
        range.setStart(node, digit.index);
        range.setEnd(node, digit.index + 1);
        return { text: digit[0], x: range.getBoundingClientRect().x };
      }),
    );
    return digits.sort((one, other) => one.x - other.x).map(({ text }) => text).join("");
  });
