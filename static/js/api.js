// Swagger UI has a dark theme, behind a class that only its own toolbar would set.

const dark = matchMedia("screen and (prefers-color-scheme: dark)");
const follow = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
follow();
dark.addEventListener("change", follow);
