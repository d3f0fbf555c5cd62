import { readFileSync } from "node:fs";

const system = readFileSync(new URL("../prompts/system.md", import.meta.url), "utf8");
const base = process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1";
const response = await fetch(`${base}/chat/completions`, {
  method: "POST",
  headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}`, "content-type": "application/json" },
  body: JSON.stringify({
    model: "gpt-4o-mini",
    messages: [
      { role: "system", content: system },
      { role: "user", content: process.argv[2] },
    ],
  }),
});
const { choices } = await response.json();
console.log(choices[0].message.content);
