// Turns never overlap and nothing streams, so any number of tabs share the browser's six connections.

/**
 * Repeats a task while the tab is in view.
 * @param {number} seconds
 * @param {() => Promise<void>} task
 * @returns {() => void} brings the next turn forward
 */
export function poll(seconds, task) {
  let wake = () => {};
  let due = false;
  const hurry = () => {
    due = true;
    wake();
  };
  const repeat = async () => {
    for (;;) {
      due = false;
      if (!document.hidden) await task().catch(reportError);
      if (due) continue;
      await new Promise((resolve) => {
        wake = () => resolve(null);
        setTimeout(wake, 1000 * seconds);
      });
    }
  };
  document.addEventListener("visibilitychange", hurry);
  queueMicrotask(() => void repeat());
  return hurry;
}
