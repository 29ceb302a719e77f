"""What is masked in a report, and what a reader must still see."""

from collections import defaultdict

import pytest

from locac_tui.core.facts import Citation, CommandRun, Finding, SearchHit
from locac_tui.findings.masking import MASK, masked, masked_lines
from locac_tui.findings.wording import Located

ROW = "FakeKey0" * 8
KEY = f"-----BEGIN RSA PRIVATE KEY-----\n{ROW}\n{ROW}\nFakeEnd1\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    "line",
    [
        "PASSWORD = '§'",
        'db_password: str = "§"',
        'const apiKey = "§";',
        "const token = `§`;",
        '{"client_secret": "§", "user": "root"}',
        '"{\\"password\\": \\"§\\"}"',
        "'password' => '§',",
        "config['SECRET_KEY'] = b'§'",
        'passwd := "§"',
        'char password[] = "§";',
        '#define WIFI_PASS "§"',
        "define('DB_PASSWORD', '§');",
        'os.getenv("API_TOKEN", "§")',
        'source.setPassword("§");',
        'if password == "§":',
        'connect(user="root", password="§")',
        'SECRET_KEY = (\n    "§"\n)',
        'SECRET = """§"""',
        "export AWS_SECRET_ACCESS_KEY=§",
        "postgres://app:§@db/shop",
        "Server=db;Password=§;Pooling=true",
        "https://example.org/?access_token=§&page=2",
        "mysql --password §",
        "Authorization: Bearer §",
        "<password>§</password>",
        '<add key="ApiKey" value="§"/>',
        "- name: DB_PASSWORD\n  value: §",
        "The password is `§`, and it is in git.",
        "  12\t  password: §",
    ],
)
def test_a_credential_is_masked_and_the_rest_stays(line):
    assert masked(line.replace("§", "fake-value-123")) == line.replace("§", MASK)


@pytest.mark.parametrize("token", ["AKIA" + "FAKE" * 4, "ghp_" + "fake" * 9, "sk_live_" + "fake" * 6])
def test_a_token_is_known_by_its_form(token):
    assert masked(f"send({token!r})") == f"send('{MASK}')"


@pytest.mark.parametrize(
    "line",
    [
        'password = request.form["password"]',
        "def login(user, password: str):",
        "connect(password=password, token=self.token2)",
        "token = sha256_of_user",
        'password = input("Password: ")',
        'query = "SELECT 1 WHERE password = \'" + password + "\'"',
        'query = "SELECT 1 WHERE password=\'"+pw+"\' AND 1"',
        "query = \"SELECT 1 WHERE password = '%s'\" % password",
        "query = f\"SELECT 1 WHERE password = '{password}'\"",
        "$query = \"SELECT 1 WHERE password = '$password'\";",
        'PASSWORD = os.environ["DB_PASSWORD"]',
        "PASSWORD=${DB_PASSWORD}",
        'PASSWORD = ""',
        'token_url = "https://example.org/token"',
        'fields = ["password", "email"]',
        "Hard-coded password: anyone who reads `settings.py` has the token `API_TOKEN`.",
        "The token at app/views.py:12 is CWE-798.",
        "postgres://app:${PASSWORD}@db/shop",
        "digest = '" + "0a" * 32 + "'",
    ],
)
def test_what_only_stands_for_a_credential_stays(line):
    assert masked(line) == line


def test_a_private_key_is_masked_also_in_part_or_on_one_line():
    for text in (KEY, KEY.replace("\n", "\\n"), KEY[:100], KEY.partition("\n")[2]):
        assert "Fake" not in masked(text)
    assert len(masked_lines("key.py", KEY.split("\n"))) == 5


def test_a_bare_word_is_a_value_in_settings_and_in_output_but_not_in_code():
    line = "password: fakeword"
    assert masked(SearchHit("app.yml", 1, line)).text == f"password: {MASK}"
    assert masked(CommandRun("cat app.yml", line)).output == f"password: {MASK}"
    assert masked(SearchHit("app.py", 1, line)).text == line


def test_prose_that_repeats_a_credential_from_the_context_is_masked():
    cited = Citation("app.py", 1, 1, "DEBUG = True")
    finding = Finding("F1", "Anyone can use fake horse 7", "high", cited, "Try fake horse 7.")
    places = {cited: Located(cited, "current", [(1, "DEBUG = True"), (2, "PASSWORD = 'fake horse 7'")])}
    finding, places = masked((finding, places))
    assert (finding.title, finding.description) == (f"Anyone can use {MASK}", f"Try {MASK}.")
    assert places[finding.citation].lines == [(1, "DEBUG = True"), (2, f"PASSWORD = '{MASK}'")]


def test_a_chosen_password_changes_no_rating_path_or_ordinary_word():
    cited = Citation("app.py", 1, 2, "PASSWORD = 'high'\nTOKEN = 'app.py'")
    finding = masked(Finding("F1", "The risk is high", "high", cited, "It logs in with 'high'."))
    assert (finding.title, finding.severity, finding.citation.path) == ("The risk is high", "high", "app.py")
    assert finding.description == f"It logs in with '{MASK}'."


@pytest.mark.parametrize(
    "line",
    [
        'requests.get(u, auth=("admin", "§"))',
        'var n = new NetworkCredential("admin", "§");',
        'const s = process.env.JWT_SECRET || "§";',
        'key = os.getenv("API_KEY") or "§"',
        'jwt.sign({id: 1, a: 2}, "§");',
        "mysqli_connect('db','root','§', 'shop');",
        "mysql -uroot -p§ db",
        "curl -u admin:§ https://example.org",
        "sshpass -p § ssh host",
        '$p = ConvertTo-SecureString "§" -AsPlainText -Force',
    ],
)
def test_a_credential_is_known_by_its_place(line):
    assert masked(line.replace("§", "FAKE")) == line.replace("§", MASK)


def test_a_mode_a_version_or_a_message_stays():
    lines = ["id-token: write", "secrets: inherit", 'credentials: "include"', '"js-tokens": "^4.0.0"']
    lines.append('password: "Password is required"')
    assert masked_lines("ci.yml", lines) == lines


def test_a_mapping_keeps_its_default():
    copied = masked(defaultdict(list, a=["PASSWORD = 'fake-1'"]))
    assert (copied["a"], copied["b"]) == ([f"PASSWORD = '{MASK}'"], [])


def test_a_letter_that_is_longer_in_lower_case_hides_no_credential():
    assert masked("İİİ password = 'fake-value-1'") == f"İİİ password = '{MASK}'"
