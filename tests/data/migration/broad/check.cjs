module.exports = (output, { vars }) => ({ pass: output.includes("steep"), score: vars.q.length / 100, reason: "looked" });
