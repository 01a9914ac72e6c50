"""The labels that are understood, in each language. They are matched in lower case."""

import re

LSCPU = {
    "cpus": ("cpu(s)", "cpu", "cpus", "processeur(s)", "процессоры", "цп", "cpu 数"),
    "model": (
        *("model name", "モデル名", "型号名称", "имя модели", "название модели"),
        *("nom de modèle", "nom du modèle", "modellname", "nombre del modelo"),
    ),
    "bios_model": ("bios model name",),
    "threads": (
        *("thread(s) per core", "コアあたりのスレッド数", "每个核的线程数", "потоков на ядро"),
        *("thread(s) par cœur", "thread(s) pro kern"),
    ),
    "cores": (
        *("core(s) per socket", "core(s) per cluster", "ソケットあたりのコア数", "每个座的核数"),
        *("ядер на сокет", "cœur(s) par socket", "kern(e) pro socket", "kern(e) pro sockel"),
    ),
    "sockets": ("socket(s)", "cpu socket(s)", "ソケット数", "座", "сокетов", "sockel"),
    "groups": ("cluster(s)", "socket(s) per book", "book(s) per drawer", "drawer(s)", "book(s)"),
    "flags": ("flags", "フラグ", "标记", "флаги", "drapaux", "drapeaux", "markierungen"),
}

TRAINING = ("train", "fit", "学習", "訓練", "训练", "обучени", "entraînement")
EVALUATION = (
    *("eval", "valid", "test", "infer", "predict", "評価", "検証", "推論", "评估", "验证"),
    *("测试", "推理", "валидаци", "оценк", "évaluation"),
)
TIME = (
    *("time", "took", "duration", "elapsed", "時間", "时间", "耗时", "время"),
    *("temps", "durée", "zeit", "dauer"),
)
EPOCH = ("epoch", "エポック", "每轮", "эпох", "époque")
TOTAL = ("total", "overall", "合計", "総", "总", "общее", "всего", "gesamt")
UNIT_SECONDS = {
    **dict.fromkeys(("ms", "msec", "milliseconds", "ミリ秒", "мс"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "secondes", "sekunden"), 1.0),
    **dict.fromkeys(("秒", "с", "сек", "секунд", "секунды"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes", "minuten"), 60.0),
    **dict.fromkeys(("分", "分钟", "мин", "минут", "минуты"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "heures", "stunden"), 3600.0),
    **dict.fromkeys(("時間", "小时", "ч", "часа", "часов"), 3600.0),
}


def any_of(*words: str) -> re.Pattern[str]:
    """Matches any of the words; a Latin one only at a word's start, so `test` misses `latest`."""
    starts = (("(?<![a-z])" if word[0].isascii() else "") + re.escape(word) for word in words)
    return re.compile("|".join(starts), re.IGNORECASE)
