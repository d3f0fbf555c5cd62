const { OpenAI } = require("openai");

const runner = new OpenAI().chat.completions.runTools({
  model: "gpt-4o",
  stream: true,
  messages: [{ role: "user", content: process.argv[2] }],
  tools: [{ type: "function", function: { name: "weather", parameters: {}, function: () => "Sun over Oslo." } }],
});
runner.finalContent().then(console.log);
