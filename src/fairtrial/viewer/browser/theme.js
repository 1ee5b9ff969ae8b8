// Light or dark: the system's, until the reader chooses.

const NAME = 'fairtrial-theme'

/** A cookie outlives the port, which differs each time. A file has no cookies, but has storage. */
function chosen() {
  if (location.protocol === 'file:') return localStorage.getItem(NAME)
  return new RegExp(`${NAME}=(\\w+)`).exec(document.cookie)?.[1]
}

/** @param {string} theme */
function remember(theme) {
  if (location.protocol === 'file:') localStorage.setItem(NAME, theme)
  // biome-ignore lint/suspicious/noDocumentCookie: not every browser has the Cookie Store API.
  else document.cookie = `${NAME}=${theme}; max-age=31536000; path=/; samesite=strict`
}

/** A page in a sandboxed frame, as CI services show it, may store nothing. @template T @param {() => T} use */
function ifAllowed(use) {
  try {
    return use()
  } catch {
    return null
  }
}

/** @param {HTMLElement} button */
export function startTheme(button) {
  /** @param {string} theme */
  function show(theme) {
    const other = theme === 'dark' ? 'light' : 'dark'
    document.documentElement.dataset.theme = theme
    button.textContent = other === 'dark' ? 'Dark mode' : 'Light mode'
    button.onclick = () => {
      ifAllowed(() => remember(other))
      show(other)
    }
  }
  show(ifAllowed(chosen) ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light'))
}
