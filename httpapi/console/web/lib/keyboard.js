/** On a touch screen, Enter makes a new line and a focused box brings up the keyboard. */
export const hasKeyboard = matchMedia("(pointer: coarse)").matches === false;

/**
 * Makes Enter submit a box's form, and leaves Shift+Enter for a new line.
 * @param {HTMLTextAreaElement} box
 */
export function submitOnEnter(box) {
  box.onkeydown = (event) => {
    // Safari ends a composition before the Enter that confirms it, and then only the key's code tells.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229 || !hasKeyboard) return;
    event.preventDefault();
    box.form?.requestSubmit();
  };
}
