// What a reload keeps. It is in the tab's own storage, so tabs do not overwrite each other.
"use strict";

const kept = (() => {
  // Pages on one host share their storage, and in some browsers so do all files.
  const KEY = `tokaudit playground ${location.pathname}`;

  /** Whether the browser took it. Its storage may be full or switched off. */
  function save(state) {
    try {
      sessionStorage.setItem(KEY, JSON.stringify(state));
      return true;
    } catch {
      return false;
    }
  }

  function load() {
    try {
      return JSON.parse(sessionStorage.getItem(KEY));
    } catch {
      return null;
    }
  }

  return { save, load };
})();
