// The part of a link after the "#": "v1." and then the settings as JSON, gzipped, in base64url.
// gzip ends in a checksum and a length, so a cut or altered link is noticed.
"use strict";

const link = (() => {
  const VERSION = 1;
  // The shortest limit on an address among current browsers is just above this.
  const MOST_CHARACTERS = 1_000_000;
  // Room for the longest text that the page takes, were each of its bytes a JSON escape.
  const MOST_UNPACKED_BYTES = 6_100_000;
  // gzip expands at most a thousandfold, so small sips bound what a bomb can unpack to.
  const SIP_BYTES = 1024;

  class Refusal extends Error {}

  async function pack(settings) {
    const json = new Blob([JSON.stringify(settings)]).stream();
    const gzip = json.pipeThrough(new CompressionStream("gzip"));
    const packed = await new Response(gzip).arrayBuffer();
    const bytes = Array.from(new Uint8Array(packed), (byte) => String.fromCharCode(byte));
    const base64 = btoa(bytes.join("")).replaceAll("+", "-").replaceAll("/", "_");
    const fragment = `v${VERSION}.${base64.replaceAll("=", "")}`;
    if (fragment.length > MOST_CHARACTERS) {
      throw new Refusal("This text is too long for a link. Shorten it, or download the model.");
    }
    return fragment;
  }

  /** The settings in `fragment`, if `acceptable` finds them so. */
  async function unpack(fragment, acceptable) {
    const oversized = new Refusal(
      "This link is too large to open. Ask for one with a shorter text.",
    );
    const damaged = new Refusal(
      "This link is damaged or cut short. Copy all of it again, or ask for a new one.",
    );
    if (fragment.length > MOST_CHARACTERS) throw oversized;
    const [, version, body] = /^v(\d{1,6})\.(.*)$/.exec(fragment) ?? [];
    if (Number(version) > VERSION) {
      throw new Refusal("This link comes from a newer playground. Upgrade tokaudit to open it.");
    }
    if (Number(version) !== VERSION) throw damaged;

    let settings;
    try {
      const bytes = atob(body.replaceAll("-", "+").replaceAll("_", "/"));
      const reader = sips(bytes).pipeThrough(new DecompressionStream("gzip")).getReader();
      const decoder = new TextDecoder("utf-8", { fatal: true });
      let [json, size] = ["", 0];
      for (let part = await reader.read(); !part.done; part = await reader.read()) {
        size += part.value.length;
        if (size > MOST_UNPACKED_BYTES) throw oversized;
        json += decoder.decode(part.value, { stream: true });
      }
      settings = JSON.parse(json + decoder.decode());
    } catch (error) {
      throw error === oversized ? oversized : damaged;
    }
    if (!acceptable(settings)) throw damaged;
    return settings;
  }

  function sips(bytes) {
    let at = 0;
    return new ReadableStream({
      pull(stream) {
        if (at >= bytes.length) return stream.close();
        stream.enqueue(Uint8Array.from(bytes.slice(at, at + SIP_BYTES), (c) => c.charCodeAt(0)));
        at += SIP_BYTES;
      },
    });
  }

  return { pack, unpack, Refusal };
})();
